// The lines of a function, with what each costs itself and what each of its calls costs.

/**
 * @typedef {object} LineCost
 * @property {number} self with the code that was inlined there
 * @property {number} total with its calls
 * @property {Map<number, number>} callees the cost of each, inlined or not
 */

const LINES_NEAR = 4;
const MOST_CALLS_OF_A_LINE = 8;
const LEAST_EXPLAINED = 0.02; // of a function's cost, for a line to name the native code under it
const LEAST_SELF_TO_RANK = 0.1; // of a function's total; with less, its hottest line is its costliest call

/** By site. A recursive function counts once for each line, and for each call.
 * @param {Costs} costs @param {number} fn */
function lineCosts({profile: {functionOf, siteOf, end, kind}, nodeSelf, nodeTotal}, fn) {
    /** @type {Map<number, LineCost>} */
    const bySite = new Map();
    /** @type {Map<string, number>} */
    const countedTo = new Map();
    /** @param {string} key @param {number} node */
    const once = (key, node) => {
        if (node < (countedTo.get(key) ?? 0)) return 0;
        countedTo.set(key, end[node]);
        return nodeTotal[node];
    };
    /** An inlined function has no self cost, so its lines get what it does not spend in calls.
     * @param {number} top */
    const withoutCalls = (top) => {
        let weight = nodeTotal[top];
        for (let node = top + 1; node < end[top];) {
            const isCall = !(kind[functionOf[node]] & Kind.INLINED);
            if (isCall) weight -= nodeTotal[node];
            node = isCall ? end[node] : node + 1;
        }
        return weight;
    };
    for (let node = 1; node < end.length; node++) {
        if (functionOf[node] !== fn || !nodeTotal[node] || !siteOf[node]) continue;
        const site = siteOf[node], cost = bySite.get(site) ?? {self: 0, total: 0, callees: new Map()};
        bySite.set(site, cost);
        cost.self += kind[fn] & Kind.INLINED ? withoutCalls(node) : nodeSelf[node];
        cost.total += once(`${site}`, node);
        for (let child = node + 1; child < end[node]; child = end[child]) {
            const callee = functionOf[child], weight = once(`${site} ${callee}`, child);
            if (weight) cost.callees.set(callee, (cost.callees.get(callee) ?? 0) + weight);
        }
    }
    return bySite;
}

class LinesView {
    /** @param {DetailView} detail */
    constructor(detail) {
        this.detail = detail;
        this.page = detail.page;
        this.bySite = lineCosts(this.page.costs, this.page.chosen);
        this.self = [...this.bySite.values()].reduce((sum, {self}) => sum + self, 0);
        this.total = this.page.costs.total[this.page.chosen];
    }

    /** Returns false if the function's lines are not known. */
    draw() {
        const {profile, costs, chosen} = this.page;
        if (!this.bySite.size) return false;
        /** @type {Map<number, Map<number, LineCost>>} by file, then line */
        const files = new Map();
        for (const [site, cost] of this.bySite) {
            const file = profile.sites[2 * site - 2], line = profile.sites[2 * site - 1];
            files.set(file, (files.get(file) ?? new Map()).set(line, cost));
        }
        const included = profile.kind[chosen] & Kind.SOURCE ? 'native' : 'inlined';
        this.detail.note(`Shares of its total of ${costs.percent(this.total)}. Self includes ${included} code.` +
            (profile.hasSource ? '' : ' The page was exported without --source.'));
        for (const [file, byLine] of files) this.drawFile(file, byLine);
        return true;
    }

    /** @param {number} file @param {Map<number, LineCost>} byLine */
    drawFile(file, byLine) {
        const {profile: {files, lines, names, kind}, costs} = this.page, [path, remark] = files[file], shown = new Set(byLine.keys());
        for (const line of byLine.keys()) {
            for (let near = line - LINES_NEAR; near <= line + LINES_NEAR; near++)
                if (lines[`${file}:${near}`] !== undefined) shown.add(near);
        }
        const caption = make('caption', '', path.split('/').slice(-3).join('/'), remark && ` (${remark})`);
        const table = make('table', 'code lines', caption, make('tr', 'heading',
            make('th', 'number', 'Self'), make('th', 'number', 'Total'), make('th', 'place', 'Line'), make('th', '')));
        const natives = this.nativeCosts(), ranksBySelf = this.self >= LEAST_SELF_TO_RANK * this.total;
        caption.title = path;
        [...shown].sort((a, b) => a - b).forEach((line, index, sorted) => {
            const text = lines[`${file}:${line}`];
            if (index && line > sorted[index - 1] + 1 && text !== undefined) table.append(gapRow(4));
            const {self, total, callees} = byLine.get(line) ?? {self: 0, total: 0, callees: []};
            const source = make('td', '', text ?? '');
            const row = table.appendChild(make('tr', '', costCell(costs, self, this.total), costCell(costs, total, this.total),
                make('td', 'place', String(line)), source));
            this.detail.warm(row, ranksBySelf ? self / this.self : total / this.total);
            const heaviestFirst = [...callees].sort((a, b) => b[1] - a[1]);
            const inlined = heaviestFirst.find(([fn]) => kind[fn] & Kind.INLINED);
            if (inlined) source.append(this.inlinedButton(inlined[0]));
            // Those with most of a line call one another, so the lightest is the innermost.
            const [native] = [...natives.get(line) ?? []].filter(([, part]) => part > self / 2).reverse().sort((a, b) => a[1] - b[1]);
            if (native && self >= this.self * LEAST_EXPLAINED)
                source.append(make('small', 'dim', `   ${formatPercent(native[1], self)} in ${names[native[0]]}`));
            // Without the text, only their names say what a line's self cost went to.
            const calls = total > self ? heaviestFirst.filter(([fn]) => !(kind[fn] & Kind.INLINED)) : [];
            table.append(...this.callRows(text === undefined ? heaviestFirst : calls));
        });
        this.detail.body.append(table);
    }

    /** @param {[fn: number, weight: number][]} calls */
    callRows(calls) {
        const {page} = this, rest = calls.slice(MOST_CALLS_OF_A_LINE);
        /** @param {number} weight @param {Node | string} name */
        const callRow = (weight, name) => make('tr', 'call', make('td', ''), costCell(page.costs, weight, this.total),
            make('td', 'place', '↳'), make('td', '', name));
        const rows = calls.slice(0, MOST_CALLS_OF_A_LINE).map(([fn, weight]) =>
            pressable(callRow(weight, fittedName(page.profile.names[fn])), () => this.enter(fn)));
        if (rest.length) rows.push(callRow(rest.reduce((sum, [, weight]) => sum + weight, 0), `${rest.length} more`));
        return rows;
    }

    /** @param {number} fn */
    enter(fn) {
        this.page.choose(fn, [...this.page.via, this.page.chosen]);
        this.detail.body.focus();
    }

    /** @param {number} fn */
    inlinedButton(fn) {
        const button = make('button', 'inlined', '→');
        button.title = button.ariaLabel = `The lines of ${this.page.profile.names[fn]}, which is inlined here`;
        button.onclick = () => this.enter(fn);
        return button;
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
}
