for (const paged of document.querySelectorAll(".paged")) {
  const all = JSON.parse(paged.firstElementChild.textContent), size = Number(paged.dataset.size);
  const headers = paged.querySelectorAll("th"), [previous, next] = paged.querySelectorAll("button");
  let rows = all, start = 0, texts;

  const content = cell => {
    if (!Array.isArray(cell)) return String(cell);
    const [textContent, style, fragment = ""] = cell;
    return style === "link"
      ? Object.assign(document.createElement("a"), {textContent, href: `./${encodeURIComponent(textContent)}/report.html${fragment}`})
      : Object.assign(document.createElement("span"), {textContent, className: `badge ${style}`});
  };
  const draw = () => {
    const body = paged.querySelector("tbody"), end = Math.min(start + size, rows.length);
    body.replaceChildren();
    for (const row of rows.slice(start, end)) {
      const line = body.insertRow();
      row.forEach((cell, column) => Object.assign(line.insertCell(), {className: headers[column].className}).append(content(cell)));
    }
    if (!next) return;
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = end === rows.length;
    const [from, to, total] = [start + 1, end, rows.length].map(count => count.toLocaleString("en"));
    paged.querySelector("[role=status]").textContent = rows.length ? `${from} to ${to} of ${total}` : "No row matches.";
  };

  paged.querySelector("input")?.addEventListener("input", event => {
    texts ??= all.map(row => row.map(cell => Array.isArray(cell) ? cell[0] : cell).join(" ").toLowerCase());
    const words = event.target.value.toLowerCase().split(/\s+/);
    rows = all.filter((row, index) => words.every(word => texts[index].includes(word)));
    start = 0;
    draw();
  });
  for (const button of paged.querySelectorAll("button")) button.addEventListener("click", () => {
    if (button.ariaDisabled === "true") return;
    start += size * button.dataset.step;
    draw();
  });
  draw();
}
