// The search box. Its text goes with every request, so the results stay as fresh as the map.

import { $, keepRows, setText, write } from "./dom.js";
import { altitudeText, nameOf } from "./format.js";

export class Search {
  #found = [];
  #foundFor = "";
  #entered = false; // Enter was pressed before the results had come
  #choose;

  constructor(askNow, choose) {
    this.#choose = (aircraft) => {
      this.clear();
      choose(aircraft);
    };
    $("search").oninput = () => {
      this.#entered = false;
      askNow();
    };
    $("search").onkeydown = ({ key }) => {
      if (key === "Enter") this.#entered = true;
      this.#chooseIfEntered();
    };
    $("results").onclick = ({ target }) => {
      const aircraft = this.#found.find(({ id }) => id === target.closest("button")?.dataset.id);
      if (aircraft) this.#choose(aircraft);
    };
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  get text() {
    return $("search").value.trim();
  }

  clear() {
    [$("search").value, this.#entered] = ["", false];
    $("search").blur(); // which puts a phone's keyboard away
  }

  #onKey(event) {
    if (event.key === "/" && event.target !== $("token")) {
      event.preventDefault();
      $("search").focus();
      $("search").select();
    }
    const stops = [$("search"), ...$("results").children];
    if (stops.includes(event.target) && ["ArrowDown", "ArrowUp"].includes(event.key)) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
    }
  }

  #chooseIfEntered() {
    if (!this.#entered || this.#foundFor !== this.text) return;
    this.#entered = false;
    if (this.#found.length) this.#choose(this.#found[0]);
  }

  take(found, text) {
    [this.#found, this.#foundFor] = [found, text];
    this.#chooseIfEntered();
  }

  show(lost) {
    if (lost) [this.#found, this.#foundFor, this.#entered] = [[], "", false];
    const none = this.#foundFor === this.text && !this.#found.length ? "No aircraft matches." : "";
    write({ "no-results": !this.text ? "" : lost ? "Cannot search: the server does not answer." : none });
    keepRows($("results"), this.text ? this.#found : [], $("result-row"), (row, aircraft) => {
      setText(row.children[0], nameOf(aircraft));
      setText(row.children[1], `${aircraft.id} · ${altitudeText(aircraft.alt)}`);
    });
  }
}
