// One test: the wires of its graphs, and the way through its wrong values.
const main = document.querySelector("main");
const resizing = new ResizeObserver(changes => changes.forEach(({target}) => drawWires(target)));

function display(content) {
  resizing.disconnect();
  main.replaceChildren(content);
  main.scrollTop = 0;
  for (const diagram of main.querySelectorAll(".diagram")) {
    drawWires(diagram);
    resizing.observe(diagram);
  }
  for (const figure of main.querySelectorAll("[data-worst]")) goTo(figure, Number(figure.dataset.worst));
}

// Out of the first port, down the lane, and into each of the others with an arrowhead.
function drawWires(diagram) {
  const {top, width: edge} = diagram.querySelector("svg").getBoundingClientRect();
  const spacing = (edge - 10) / diagram.style.getPropertyValue("--lanes");
  const heights = new Map();
  for (const port of diagram.querySelectorAll(".reads, .writes")) {
    const {tensor} = port.dataset;
    heights.set(tensor, [...heights.get(tensor) ?? [], port.getBoundingClientRect().top - top + 10]);
  }
  for (const wire of diagram.querySelectorAll("path")) {
    const [first, ...others] = heights.get(wire.dataset.tensor);
    const x = edge - 12 - wire.dataset.lane * spacing;
    const branches = others.map(y => `M${x} ${y - 4}q0 4 4 4H${edge}m-4 -3l4 3l-4 3`);
    wire.setAttribute("d", `M${edge} ${first}H${x + 4}q-4 0 -4 4V${others.at(-1) - 4}${branches.join("")}`);
  }
}

const position = cell => Number(cell.parentNode.dataset.at) + cell.cellIndex - 1;

// The values that are out of tolerance, in order; or if there are none, those that are not exact.
function stops(figure) {
  const wrong = figure.querySelectorAll("td[class]:not(.heat1)");
  return [...wrong.length ? wrong : figure.querySelectorAll("td[class]")].sort((a, b) => position(a) - position(b));
}

// Show one value. The overview's square speaks for a value whose block the page does not hold.
function goTo(figure, wanted, square) {
  const cell = [...figure.querySelectorAll("td[class]")].find(cell => position(cell) === wanted);
  for (const table of figure.querySelectorAll("table")) table.hidden = !table.contains(cell ?? null);
  figure.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  figure.dataset.at = wanted;
  let rest = wanted;
  const index = JSON.parse(figure.dataset.shape).reverse().map(size => [rest % size, rest = Math.floor(rest / size)][0]);
  const [value, expected] = cell ? [cell.firstChild.data, cell.querySelector("small").textContent] : [square.is, square.expected];
  const cells = stops(figure);
  const count = cells.includes(cell) ? `${cells.indexOf(cell) + 1} of ${cells.length}: ` : "";
  const lack = cell ? "" : ". The page lacks the values around it.";
  figure.querySelector("output")?.replaceChildren(`${count}[${index.reverse().join(", ")}] is ${value}, expected ${expected}${lack}`);
  if (!cell) return;
  cell.setAttribute("aria-selected", "true");
  const blocks = figure.querySelector(".blocks");
  const [inner, outer] = [cell, blocks].map(each => each.getBoundingClientRect());
  blocks.scrollLeft += inner.left + inner.width / 2 - outer.left - outer.width * 0.6;
}

main.addEventListener("click", ({target}) => {
  const {go, step} = target.dataset;
  const figure = target.closest("figure");
  if (go) goTo(figure, Number(go), target.dataset);
  if (step) {
    const places = stops(figure).map(position);
    if (step < 0) places.reverse();
    goTo(figure, places.find(place => (place - figure.dataset.at) * step > 0) ?? places[0]);
  }
});

// Pointing at a tensor marks its wire and each place that it is used.
main.addEventListener("mouseover", ({target}) => {
  const tensor = target.closest("[data-tensor]");
  for (const part of main.querySelectorAll(".traced")) part.classList.remove("traced");
  for (const part of tensor?.closest(".diagram").querySelectorAll("[data-tensor]") ?? []) {
    part.classList.toggle("traced", part.dataset.tensor === tensor.dataset.tensor);
  }
});
