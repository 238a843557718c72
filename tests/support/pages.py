"""Looking inside the map's page."""

from tests.support.command import wait_for

ALERT_COLOUR = [255, 92, 119, 255]


def inside(page, expression):
    return page.evaluate(f"import('./static/main.js').then(({{ map, traffic, scope }}) => {expression})")


def pixel(page, icao24):
    """In the map's present view, which may have moved since the last frame."""
    place = f"(scope.refresh(), (a => a?.px && [a.px, a.py])(traffic.aircraft.get('{icao24}')))"
    return wait_for(lambda: inside(page, place), icao24, 30)


def colour_at(page, icao24):
    """Red, green, blue and opacity of the canvas at an aircraft."""
    place = f"(a => [a?.px || 0, a?.py || 0])(traffic.aircraft.get('{icao24}'))"
    return inside(page, f"[...document.getElementById('scope').getContext('2d').getImageData(...{place}, 1, 1).data]")


def wait_for_label(page, part):
    """The first text on the canvas that has this in it."""
    return wait_for(lambda: [text for text in inside(page, "scope.texts") if part in text], part, 30)[0]


def is_uncovered(page, icao24):
    """Whether an aircraft is on the screen, with no card over it."""
    return page.evaluate("([x, y]) => !!document.elementFromPoint(x, y)?.closest('#map')", pixel(page, icao24))
