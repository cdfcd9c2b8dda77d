// Choosing an edge shows its panel. Choosing a node shows only its edges.
(() => {
  const drawing = document.querySelector("#drawing svg");
  if (!drawing) return;
  const menu = document.getElementById("edges");
  const ends = [...menu.options].slice(1).map((option) => option.dataset.ends.split(" "));
  const parts = [...drawing.querySelectorAll('[id^="edge-"], [id^="node-"]')].map((element) => {
    const [kind, number] = element.id.split("-");
    return { element, kind, number };
  });

  function show(edges, nodes) {
    const lit = { edge: new Set(edges.map(String)), node: new Set([...nodes, ...edges.flatMap((edge) => ends[edge])]) };
    for (const { element, kind, number } of parts) {
      element.classList.toggle("faint", lit.node.size > 0 && !lit[kind].has(number));
    }
    for (const panel of document.getElementById("panels").children) {
      panel.hidden = panel.id !== `panel-${menu.value}`;
    }
  }

  function chooseEdge(number) {
    menu.value = number;
    show(number === "" ? [] : [number], []);
    document.getElementById(`panel-${number}`)?.scrollIntoView({ block: "nearest" });
  }

  function chooseNode(number) {
    menu.value = "";
    show(ends.flatMap((pair, edge) => (pair.includes(number) ? [edge] : [])), [number]);
  }

  // A thin line is hard to hit, so a click takes the nearest edge within reach.
  function nearestEdge(event) {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
    for (const reach of [2, 5, 10, 18]) {
      for (const edge of ends.keys()) {
        const line = drawing.querySelector(`#edge-${edge} path`);
        const width = line.style.strokeWidth;
        line.style.strokeWidth = reach;
        const hit = line.isPointInStroke(point);
        line.style.strokeWidth = width;
        if (hit) return String(edge);
      }
    }
    return "";
  }

  drawing.addEventListener("click", (event) => {
    const part = parts.find(({ element }) => element.contains(event.target));
    if (part?.kind === "node") chooseNode(part.number);
    else chooseEdge(part ? part.number : nearestEdge(event));
  });
  menu.addEventListener("change", () => chooseEdge(menu.value));
  for (const { element } of parts) element.classList.add("part");

  for (const [button, factor] of [["larger", 1.4], ["smaller", 1 / 1.4]]) {
    document.getElementById(button).addEventListener("click", () => {
      const width = Math.max(200, drawing.getBoundingClientRect().width * factor);
      Object.assign(drawing.style, { width: `${width}px`, minWidth: 0, maxWidth: "none", maxHeight: "none" });
    });
  }
  // Start at a size at which the names can be read, even if the graph must then be scrolled.
  const legible = 0.6 * drawing.width.baseVal.value;
  if (drawing.getBoundingClientRect().width < legible && legible < 2.2 * drawing.parentNode.clientWidth) {
    Object.assign(drawing.style, { width: `${legible}px`, maxWidth: "none", maxHeight: "none" });
  }
  document.querySelector(".tools").hidden = false;
})();

// A link in the menu opens the section that it leads to.
addEventListener("hashchange", () => {
  document.getElementById(location.hash.slice(1))?.querySelector(":scope > details")?.setAttribute("open", "");
});
