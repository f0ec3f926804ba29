"use strict";

const PAGE_ROWS = 100; // only so many rows are drawn at first, so that any number stays quick

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Searching ignores case and accents, which are hard to type.
function folded(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

// A table with search and sorting. A column has a `heading`, a `value` of a row, which is null
// where it does not apply, and optionally a `text` of that value and a `definition`.
class Table {
  constructor(section, noun, allRows, allColumns, open) {
    const columns = allColumns.filter(({ value }) => allRows.some((row) => value(row) !== null));
    Object.assign(this, { section, noun, allRows, columns, open, order: null });
    this.body = section.querySelector("tbody");
    this.more = section.querySelector(".more");
    this.search = section.querySelector("input");
    this.headings = columns.map((column) => {
      const button = element("button", { title: column.definition ?? "" }, column.heading);
      button.onclick = () => this.sortBy(column);
      return element("th", { scope: "col", className: column.kind ?? "" }, button);
    });
    section.querySelector("thead").append(element("tr", {}, ...this.headings));
    this.search.oninput = () => this.choose();
    this.search.onkeydown = (event) => {
      if (event.key === "ArrowDown") this.activate(this.focus(0, event), false);
    };
    this.more.onclick = () => this.focus(this.body.rows.length);
    this.body.onclick = ({ target }) => this.activate(target.closest("tr"));
    this.body.onkeydown = (event) => this.press(event);
    this.choose();
  }

  sortBy(column) {
    const sign = this.order?.column === column ? -this.order.sign : 1;
    this.order = { column, sign };
    this.headings.forEach((heading, n) => {
      const direction = sign > 0 ? "ascending" : "descending";
      heading.setAttribute("aria-sort", this.columns[n] === column ? direction : "none");
    });
    this.choose();
  }

  choose() {
    const terms = folded(this.search.value).split(/\s+/).filter(Boolean);
    this.rows = this.allRows.filter((row) => {
      if (!terms.length) return true;
      const texts = () => this.columns.filter((c) => c.kind).map((c) => c.value(row));
      row.searched ??= folded(texts().join(" "));
      return terms.every((term) => row.searched.includes(term));
    });
    if (this.order) {
      const { column, sign } = this.order;
      const { compare } = new Intl.Collator(undefined, { numeric: true });
      this.rows.sort((first, second) => {
        const [a, b] = [column.value(first), column.value(second)];
        if (a === null || b === null) return (a === null) - (b === null);
        return sign * (typeof a === "string" ? compare(a, b) : a - b);
      });
    }
    this.body.replaceChildren();
    this.section.querySelector(".scroll").scrollTop = 0;
    this.extend();
    if (this.open && this.rows.length) this.body.rows[0].tabIndex = 0;
  }

  extend() {
    for (const row of this.rows.slice(this.body.rows.length, this.body.rows.length + PAGE_ROWS)) {
      const cells = this.columns.map(({ value, text = String, kind = "" }) => {
        const shown = value(row) === null ? "–" : text(value(row));
        return element("td", { className: kind }, element("bdi", {}, shown));
      });
      this.body.append(element("tr", { tabIndex: -1, className: row.mark ?? "" }, ...cells));
    }
    const [shown, found, all] = [this.body.rows, this.rows, this.allRows].map(({ length }) => length);
    const counts = [shown < found && `the first ${shown.toLocaleString("en")}`];
    counts.push(found < all && `${found.toLocaleString("en")} found`, all.toLocaleString("en"));
    this.section.querySelector(".count").textContent =
      `${counts.filter(Boolean).join(" of ")} ${this.noun}${all === 1 ? "" : "s"}`;
    this.more.hidden = shown === found;
  }

  focus(index, event) {
    event?.preventDefault();
    if (index >= this.body.rows.length) this.extend();
    const line = this.body.rows[Math.max(0, Math.min(index, this.body.rows.length - 1))];
    if (!line) return;
    this.body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    line.tabIndex = 0;
    line.focus();
    return line;
  }

  press(event) {
    const line = event.target.closest("tr");
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10 }[event.key];
    if (step) this.activate(this.focus(line.sectionRowIndex + step, event), false);
    if (event.key === "Enter") {
      event.preventDefault();
      this.activate(line);
    }
  }

  activate(line, enter = true) {
    if (!this.open || !line) return;
    document.querySelector("tr[aria-current]")?.removeAttribute("aria-current");
    line.setAttribute("aria-current", true);
    this.open(this.rows[line.sectionRowIndex], enter);
  }
}
