"""A report, as a reader's browser would take it apart."""

from html.parser import HTMLParser


class Reader(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.html = path.read_text(encoding="utf-8")
        self.tags, self.links, self.rows, self.sections = set(), [], [], []
        self.text, self._in_cell, self._tag = "", False, None
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._tag = tag
        self.links += [value for name, value in attrs if name in ("href", "src")]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")
        self._tag = None

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data
        if self._tag == "a":
            self.sections.append(data)

    def row(self, label):
        """The cells of the first row that starts with `label`."""
        return next(row for row in self.rows if row[0] == label)


def section(page, title):
    return list(page.sections[title])
