// What the colours stand for, and how much the search found.

/** @param {Page} page */
function drawLegend(page) {
    const {palette, costs} = page, weights = palette.groups.map(() => 0);
    if (costs.old) return drawChangeLegend(palette);
    costs.taken.forEach((weight, fn) => weights[palette.groupOf[fn]] += weight);
    const shown = [...weights.keys()].filter((group) => palette.groups[group].label && weights[group] > costs.whole / 200);
    const buttons = shown.sort((a, b) => weights[b] - weights[a]).map((group) => {
        const button = make('button', '', palette.swatch(group),
            `${palette.groups[group].label} ${Math.round(100 * weights[group] / costs.whole)}%`);
        button.title = 'The share that was sampled in it, without its callees. Click to highlight it, Esc to stop.';
        button.onclick = () => page.highlightGroup(group);
        return button;
    });
    // Native code counts as the self cost of an interpreted caller, but keeps its own colour.
    const heading = make('span', '', costs.creditsSource ? 'Sampled in:' : 'Self:');
    byId('legend').replaceChildren(...buttons.length ? [heading] : [], ...buttons);
}

/** @param {Palette} palette */
function drawChangeLegend(palette) {
    const steps = Object.entries({'a quarter': 0.25, 'half': 0.5, 'within noise': 1, 'twice': 2, 'new': Infinity});
    byId('legend').replaceChildren(make('span', '', 'Mean cost:'), ...steps.map(([label, ratio]) =>
        make('span', '', swatchOf(palette.change(1 / ratio, 1)), label)));
}

/** @param {Page} page */
function drawMatches({costs, matched, searchProblem, finder, searchBox}) {
    const output = byId('matches');
    output.classList.toggle('problem', Boolean(searchProblem));
    byId('search').setAttribute('aria-invalid', String(Boolean(searchProblem)));
    if (finder.isBusy || !matched) {
        output.textContent = finder.isBusy ? 'Searching…' : searchProblem;
        return;
    }
    const total = costs.outermost((fn) => matched[fn] > 0).reduce((sum, node) => sum + costs.nodeTotal[node], 0);
    const self = costs.self.reduce((sum, weight, fn) => matched[fn] ? sum + weight : sum, 0);
    const hint = /^[^/"].*(\||\.\*|\\|\$$)|^\^/.test(searchBox.value) ? '. For an expression, write /…/' : '';
    output.textContent = matched.includes(1) ? `${costs.percent(total)} total, ${costs.percent(self)} self` : `No match${hint}`;
}
