// The chosen function: its callers and callees, its lines, or its instructions.

/** @typedef {{listing: Listing, weights: number[], whole: number}} CodeCosts weights by instruction */
/** @typedef {{weight: number, inlined: Map<number, number>}} LineCost with the weight of each function inlined there */

const TABS = ['calls', 'lines', 'instructions'];
const MOST_CALLS = 200;
const LINES_NEAR = 4;
const LEAST_EXPLAINED = 0.02; // of a function's cost, for a line to name the native code under it

class DetailView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.body = byId('detail-body');
        this.tab = Object.keys(page.profile.lines).length ? 'lines' : 'calls';
        /** @type {{row: HTMLElement, weight: number}[]} */
        this.hotRows = [];
        this.nextHot = 0;
        for (const tab of TABS) byId(`tab-${tab}`).onclick = () => this.open(tab);
    }

    /** @param {string} tab */
    open(tab) {
        this.tab = tab;
        this.draw();
    }

    draw() {
        const {profile, chosen} = this.page;
        byId('chosen').textContent = byId('chosen').title = chosen ? profile.names[chosen] : '';
        for (const tab of TABS) byId(`tab-${tab}`).setAttribute('aria-pressed', String(tab === this.tab));
        /** @type {HTMLButtonElement} */ (byId('tab-instructions')).disabled = Boolean(profile.kind[chosen] & Kind.SOURCE);
        this.hotRows = [];
        this.body.replaceChildren();
        this.body.scrollTop = this.nextHot = 0;
        if (!chosen) return;
        if (this.tab === 'calls' || !this.drawCode()) this.drawCalls();
    }

    /** @param {string} text */
    note(text) {
        this.body.append(make('p', 'note', text));
    }

    drawCalls() {
        const {costs, chosen} = this.page, {callers, callees} = costs.calls(chosen);
        this.note(`${costs.percent(costs.self[chosen])} self (${costs.amount(costs.self[chosen])}), ` +
            `${costs.percent(costs.total[chosen])} with its callees (${costs.amount(costs.total[chosen])})`);
        for (const [title, calls] of Object.entries({Callers: callers, Callees: callees})) {
            const rows = calls.slice(0, MOST_CALLS).map(([fn, weight]) => {
                const row = functionRow(this.page, fn, costCell(costs, weight));
                row.tabIndex = 0;
                onKeys(row, {Enter: () => {
                    this.page.choose(fn);
                    this.body.focus();
                }});
                return row;
            });
            const count = calls.length > MOST_CALLS ? `: the first ${MOST_CALLS} of ${calls.length}` : calls.length ? '' : ': none';
            this.body.append(make('table', title.toLowerCase(), make('caption', '', title + count), ...rows));
        }
    }

    /** The listings that hold code of the chosen function, as its own or inlined; costliest first.
     * @returns {CodeCosts[]} */
    codeCosts() {
        const {profile: {listings, stackInstruction}, costs, chosen} = this.page;
        const all = new Float64Array(listings.reduce((count, {instructions}) => count + instructions.length, 1));
        for (let stack = 0; stack < stackInstruction.length; stack++) all[stackInstruction[stack]] += costs.byStack[stack];
        let number = 0;
        return listings.map((listing) => {
            const weights = listing.instructions.map(([, , , , , frames]) => {
                number++;
                return listing.owner === chosen || frames.some(([fn]) => fn === chosen) ? all[number] : 0;
            });
            return {listing, weights, whole: weights.reduce((sum, weight) => sum + weight, 0)};
        }).filter(({whole}) => whole).sort((a, b) => b.whole - a.whole);
    }

    /** Returns false, having said why, if there is nothing to show. */
    drawCode() {
        const {profile, chosen} = this.page, copies = this.codeCosts();
        if (!copies.length) {
            const failure = profile.listings.find(({owner}) => owner === chosen)?.failure;
            if (profile.module[chosen]) this.note(failure ? `No code: ${failure}` : 'The page holds the code of the functions with the most self cost only.');
            return false;
        }
        if (profile.kind[chosen] & Kind.SOURCE) this.drawLines(copies);
        else if (this.tab !== 'lines' || !this.drawLines(copies)) this.drawInstructions(copies[0]);
        this.hotRows.sort((a, b) => b.weight - a.weight);
        this.showNextHottest();
        return true;
    }

    /** @param {number} weight @param {number} whole @param {string} place @param {string} text */
    codeRow(weight, whole, place, text) {
        const row = make('tr', '', costCell(this.page.costs, weight, whole), make('td', 'place', place), make('td', '', text));
        if (weight) {
            row.className = 'hot';
            row.title = text.trim();
            row.style.setProperty('--warmth', `${Math.round(30 * Math.sqrt(weight / whole))}%`);
            this.hotRows.push({row, weight});
        }
        return row;
    }

    /** A line's cost includes the code that was inlined there.
     * @param {CodeCosts[]} copies */
    drawLines(copies) {
        const {profile, costs, chosen} = this.page, whole = copies.reduce((sum, copy) => sum + copy.whole, 0);
        /** @type {Map<number, Map<number, LineCost>>} by file, then line */
        const files = new Map();
        for (const {listing, weights} of copies) {
            listing.instructions.forEach(([, , , , , frames], index) => {
                const depth = weights[index] ? frames.findIndex(([fn]) => fn === chosen) : -1;
                if (depth < 0) return;
                const [, file, line] = frames[depth], lines = files.get(file) ?? new Map(), callee = frames[depth - 1]?.[0];
                const cost = lines.get(line) ?? {weight: 0, inlined: new Map()};
                files.set(file, lines.set(line, cost));
                cost.weight += weights[index];
                if (callee) cost.inlined.set(callee, (cost.inlined.get(callee) ?? 0) + weights[index]);
            });
        }
        if (!files.size) {
            this.note(`There is no line information: ${copies[0].listing.linesRemedy}.`);
            return false;
        }
        const where = profile.kind[chosen] & Kind.SOURCE ? 'on its lines, with the native code that they call' : 'in its own and inlined code';
        this.note(`Shares of the ${costs.percent(whole)} spent ${where}.` +
            (profile.hasSource ? '' : ' The page was exported without --source.'));
        for (const [file, weights] of files) this.drawFile(file, weights, whole);
        return true;
    }

    /** @param {number} file @param {Map<number, LineCost>} weights by line @param {number} whole */
    drawFile(file, weights, whole) {
        const {files, lines, names} = this.page.profile, [path, remark] = files[file], shown = new Set(weights.keys());
        for (const line of weights.keys()) {
            for (let near = line - LINES_NEAR; near <= line + LINES_NEAR; near++)
                if (lines[`${file}:${near}`] !== undefined) shown.add(near);
        }
        const caption = make('caption', '', path.split('/').slice(-3).join('/'), remark && ` (${remark})`);
        const table = make('table', 'code lines', caption);
        const natives = this.nativeCosts();
        caption.title = path;
        [...shown].sort((a, b) => a - b).forEach((line, index, sorted) => {
            const text = lines[`${file}:${line}`];
            if (index && line > sorted[index - 1] + 1 && text !== undefined) table.append(gapRow());
            const {weight, inlined} = weights.get(line) ?? {weight: 0, inlined: []};
            const row = table.appendChild(this.codeRow(weight, whole, String(line), text ?? ''));
            const [heaviest] = [...inlined].sort((a, b) => b[1] - a[1]);
            if (heaviest) row.lastElementChild?.append(this.inlinedButton(heaviest[0]));
            // Those with most of a line call one another, so the lightest is the innermost.
            const [native] = [...natives.get(line) ?? []].filter(([, part]) => part > weight / 2).reverse().sort((a, b) => a[1] - b[1]);
            if (native && weight >= whole * LEAST_EXPLAINED)
                row.lastElementChild?.append(make('small', 'dim', `   ${formatPercent(native[1], weight)} in ${names[native[0]]}`));
        });
        this.body.append(table);
    }

    /** For an interpreted function: by line, the cost of each named native function under it, with its callees. */
    nativeCosts() {
        const {profile: {listings, stackInstruction, stackNode, parent, functionOf, kind, names}, costs, chosen} = this.page;
        /** @type {Map<number, Map<number, number>>} */
        const byLine = new Map();
        if (!(kind[chosen] & Kind.SOURCE)) return byLine;
        const lineOf = [0, ...listings.flatMap(({owner, instructions}) => instructions.map(([, , , , line]) => owner === chosen ? line : 0))];
        stackInstruction.forEach((instruction, stack) => {
            const line = lineOf[instruction], under = [];
            for (let node = line && stackNode[stack]; node && functionOf[node] !== chosen; node = parent[node])
                under.unshift(functionOf[node]);
            const weights = byLine.get(line) ?? new Map();
            byLine.set(line, weights);
            for (const fn of new Set(under)) {
                if (kind[fn] === Kind.USER && !/(^|\+)0x[0-9a-f]+$/.test(names[fn]))
                    weights.set(fn, (weights.get(fn) ?? 0) + costs.byStack[stack]);
            }
        });
        return byLine;
    }

    /** @param {number} fn */
    inlinedButton(fn) {
        const button = make('button', 'inlined', '→');
        button.title = button.ariaLabel = `The lines of ${this.page.profile.names[fn]}, which is inlined here`;
        button.onclick = () => {
            this.page.choose(fn);
            this.body.focus();
        };
        return button;
    }

    /** @param {CodeCosts} code */
    drawInstructions({listing: {owner, instructions}, weights, whole}) {
        const {profile: {names, files, lines}, costs, chosen} = this.page, table = make('table', 'code instructions');
        this.note(`Shares of the ${costs.percent(whole)} spent in ` +
            (owner === chosen ? 'its own and inlined code.' : `its copy in ${names[owner]}.`));
        const hasLines = instructions.some(([, , , file]) => file >= 0);
        let previous = '';
        instructions.forEach(([address, text, afterGap, file, line], index) => {
            if (afterGap && index) table.append(gapRow());
            const row = table.appendChild(this.codeRow(weights[index], whole, address, text)), key = `${file}:${line}`;
            if (!hasLines) return;
            const origin = row.appendChild(make('td', 'origin'));
            if (file >= 0 && (afterGap || key !== previous)) {
                origin.textContent = `${files[file][0].split('/').pop()}:${line}`;
                origin.title = lines[key]?.trim() ?? files[file][0];
            }
            previous = key;
        });
        this.body.append(table);
    }

    showNextHottest() {
        if (!this.hotRows.length) return;
        const {row} = this.hotRows[this.nextHot++ % this.hotRows.length];
        this.body.querySelector('.current')?.classList.remove('current');
        row.classList.add('current');
        const top = row.getBoundingClientRect().top - this.body.getBoundingClientRect().top;
        if (top < 0 || top > this.body.clientHeight - 40) this.body.scrollTop += top - this.body.clientHeight / 2;
    }
}

function gapRow() {
    const cell = make('td', '');
    cell.colSpan = 3;
    return make('tr', 'gap', cell);
}
