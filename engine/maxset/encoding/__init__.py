"""From lists of items to item codes. It is quickest by way of JSON text, so the scanner lives here."""
