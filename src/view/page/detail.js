// The chosen function: its callers and callees, its lines, or its instructions.

/** @typedef {{listing: Listing, weights: number[], whole: number}} CodeCosts weights by instruction */

const TABS = ['calls', 'lines', 'instructions'];
const MOST_CALLS = 200;
const LONG_NAME = 30; // the heading may not hold it whole

class DetailView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.body = byId('detail-body');
        this.tab = this.firstTab = Object.keys(page.profile.lines).length ? 'lines' : 'calls';
        /** @type {{row: HTMLElement, share: number}[]} */
        this.hotRows = [];
        this.nextHot = 0;
        for (const tab of TABS) byId(`tab-${tab}`).onclick = () => this.open(tab);
        new ResizeObserver(() => fitNames(byId('detail'))).observe(this.body);
    }

    /** @param {string} tab */
    open(tab) {
        this.page.address.note();
        this.tab = tab;
        this.draw();
    }

    draw() {
        const {profile, costs, chosen, via} = this.page;
        byId('chosen').replaceChildren(chosen ? fittedName(profile.names[chosen]) : '');
        byId('leave').hidden = !via.length;
        byId('leave').title = byId('leave').ariaLabel = `Back to ${profile.names[via[via.length - 1]]} (Esc)`;
        for (const tab of TABS) byId(`tab-${tab}`).setAttribute('aria-pressed', String(tab === this.tab));
        /** @type {HTMLButtonElement} */ (byId('tab-instructions')).disabled = Boolean(profile.kind[chosen] & Kind.SOURCE);
        this.hotRows = [];
        this.body.replaceChildren();
        this.body.scrollTop = this.nextHot = 0;
        if (chosen && (this.tab === 'calls' || costs.old || !this.drawCode())) this.drawCalls();
        fitNames(byId('detail'));
    }

    /** @param {string} text */
    note(text) {
        this.body.append(make('p', 'note', text));
    }

    drawCalls() {
        const {costs, chosen} = this.page, {callers, callees} = costs.calls(chosen);
        const name = costs.profile.names[chosen];
        if (name.length > LONG_NAME) this.body.append(make('p', 'note whole-name', name));
        this.note(`${costs.percent(costs.self[chosen])} self (${costs.amount(costs.self[chosen])}), ` +
            `${costs.percent(costs.total[chosen])} with its callees (${costs.amount(costs.total[chosen])})`);
        if (costs.old) {
            this.note(`Self: ${costs.comparison(costs.old.self[chosen], costs.self[chosen])}`);
            this.note(`With its callees: ${costs.comparison(costs.old.total[chosen], costs.total[chosen])}`);
        }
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
                return listing.owner === chosen || frames.includes(chosen) ? all[number] : 0;
            });
            return {listing, weights, whole: weights.reduce((sum, weight) => sum + weight, 0)};
        }).filter(({whole}) => whole).sort((a, b) => b.whole - a.whole);
    }

    /** Returns false, having said why, if there is nothing to show. */
    drawCode() {
        const {profile, chosen} = this.page;
        const wantsLines = this.tab === 'lines' || profile.kind[chosen] & Kind.SOURCE;
        if (!wantsLines || !new LinesView(this).draw()) {
            const [copy] = this.codeCosts(), listing = copy?.listing ?? profile.listings.find(({owner}) => owner === chosen);
            if (!profile.module[chosen]) return false;
            if (wantsLines) this.note(`There is no line information${listing ? `: ${listing.linesRemedy}` : ''}.`);
            if (listing?.failure) this.note(`No code: ${listing.failure}`);
            else if (!copy && !wantsLines) this.note('The page holds the instructions of the functions with the most self cost only.');
            if (!copy || profile.kind[chosen] & Kind.SOURCE) return false;
            this.drawInstructions(copy);
        }
        this.hotRows.sort((a, b) => b.share - a.share);
        this.showNextHottest();
        return true;
    }

    /** Tints a row of code by its share of the function.
     * @param {HTMLElement} row @param {number} share */
    warm(row, share) {
        if (!share) return;
        row.classList.add('hot');
        row.style.setProperty('--warmth', `${Math.round(30 * Math.sqrt(share))}%`);
        this.hotRows.push({row, share});
    }

    /** @param {CodeCosts} code */
    drawInstructions({listing: {owner, instructions}, weights, whole}) {
        const {profile: {names, files, lines}, costs, chosen} = this.page, table = make('table', 'code instructions');
        this.note(`Shares of the ${costs.percent(whole)} spent in ` +
            (owner === chosen ? 'its own and inlined code.' : `its copy in ${names[owner]}.`));
        const hasLines = instructions.some(([, , , file]) => file >= 0);
        let previous = '';
        instructions.forEach(([address, text, afterGap, file, line], index) => {
            if (afterGap && index) table.append(gapRow(3));
            const row = make('tr', '', costCell(costs, weights[index], whole), make('td', 'place', address), make('td', '', text));
            const key = `${file}:${line}`;
            this.warm(table.appendChild(row), weights[index] / whole);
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
        const caption = row.closest('table')?.caption?.offsetHeight ?? 0; // it stays in sight
        if (top < caption || top > this.body.clientHeight - 40) this.body.scrollTop += top - this.body.clientHeight / 2;
    }
}

/** @param {number} columns */
function gapRow(columns) {
    const cell = make('td', '');
    cell.colSpan = columns;
    return make('tr', 'gap', cell);
}
