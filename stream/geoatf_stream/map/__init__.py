"""The live map: a picture of the sky kept from Kafka, and a page that asks for the part that it shows."""
