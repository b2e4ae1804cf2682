// The table of functions. It has rows only for those near its window, so any rank is as quick to reach.

const TABLE_ROW_HEIGHT = 21;
const SPARE_ROWS = 70; // on each side of the window

/** A row that chooses its function when clicked.
 * @param {Page} page @param {number} fn @param {Node[]} costCells */
function functionRow(page, fn, ...costCells) {
    const {profile, palette, costs: {old, self, beyondNoise}} = page;
    const swatch = old ? swatchOf(palette.change(old.self[fn], self[fn], !beyondNoise.has(fn))) : palette.swatch(palette.groupOf[fn]);
    const name = make('td', 'name', swatch, fittedName(profile.names[fn]));
    if (profile.kind[fn] & Kind.INLINED) name.append(make('small', '', 'inlined'));
    const row = make('tr', '', ...costCells, name, make('td', 'module', profile.modules[profile.module[fn]]));
    row.dataset.function = String(fn);
    row.onclick = () => page.choose(fn);
    return row;
}

class FunctionsView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.element = byId('functions');
        this.body = byId('function-rows');
        this.column = this.firstColumn = page.costs.old ? 'change' : 'self';
        this.reversed = false;
        /** @type {number[]} in the table's order */
        this.items = [];
        /** The rank of the first that has a row. */
        this.first = 0;
        this.element.onscroll = () => this.followWindow();
        new ResizeObserver(() => {
            this.followWindow();
            fitNames(this.body);
        }).observe(this.element);
        this.headings = [...this.element.querySelectorAll('button')];
        for (const button of this.headings) {
            button.onclick = () => {
                page.address.note();
                this.reversed = this.column === button.dataset.sort && !this.reversed;
                this.column = button.dataset.sort ?? '';
                this.draw();
            };
        }
        onKeys(this.element, {
            ArrowUp: () => this.move(-1),
            ArrowDown: () => this.move(1),
            PageUp: () => this.move(-10),
            PageDown: () => this.move(10),
            Home: () => this.move(-Infinity),
            End: () => this.move(Infinity),
        });
    }

    /** @param {string} sort a column, after a minus for the reverse order */
    sortBy(sort) {
        const column = sort.replace(/^-/, ''), isKnown = this.headings.some(({dataset}) => dataset.sort === column);
        this.column = isKnown ? column : this.firstColumn;
        this.reversed = isKnown && column !== sort;
    }

    /** @returns {(a: number, b: number) => number} */
    order() {
        const {self, total, old, profile: {names, modules, module}} = this.page.costs;
        const {compare} = new Intl.Collator('en');
        const change = (/** @type {number} */ fn) => Math.abs(self[fn] - (old?.self[fn] ?? 0));
        switch (this.column) {
        case 'change': return (a, b) => change(b) - change(a) || total[b] - total[a];
        case 'total': return (a, b) => total[b] - total[a] || self[b] - self[a];
        case 'name': return (a, b) => compare(names[a], names[b]);
        case 'module': return (a, b) => compare(modules[module[a]], modules[module[b]]) || self[b] - self[a];
        default: return (a, b) => self[b] - self[a] || total[b] - total[a];
        }
    }

    /** @param {number} also a function to list even if the search leaves it out */
    draw(also = 0) {
        const {costs: {total, old}, matched} = this.page;
        this.items = [...total.keys()].filter((fn) => fn && (total[fn] || old?.total[fn]) && (!matched || matched[fn] || fn === also));
        this.items.sort(this.order());
        if (this.reversed) this.items.reverse();
        this.makeRows(0);
        this.element.scrollTop = 0;
        const descending = ['self', 'total', 'change'].includes(this.column) !== this.reversed;
        for (const {dataset, parentElement} of this.headings) {
            if (dataset.sort === this.column) parentElement?.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
            else parentElement?.removeAttribute('aria-sort');
        }
    }

    /** @param {number} fn */
    makeRow(fn) {
        const {costs, chosen} = this.page, cells = [costCell(costs, costs.self[fn]), costCell(costs, costs.total[fn])];
        if (costs.old) cells.unshift(changeCell(costs, costs.old.self[fn], costs.self[fn], costs.beyondNoise.has(fn)));
        const row = functionRow(this.page, fn, ...cells);
        row.classList.toggle('current', fn === chosen);
        return row;
    }

    rowsInWindow() {
        return Math.ceil(this.element.clientHeight / TABLE_ROW_HEIGHT);
    }

    /** @param {number} top the rank at the top of the window */
    makeRows(top) {
        const {items} = this, end = Math.min(items.length, top + this.rowsInWindow() + SPARE_ROWS);
        this.first = clamp(top - SPARE_ROWS, 0, end);
        byId('rows-above').style.height = `${this.first * TABLE_ROW_HEIGHT}px`;
        byId('rows-below').style.height = `${(items.length - end) * TABLE_ROW_HEIGHT}px`;
        this.body.replaceChildren(...items.slice(this.first, end).map((fn) => this.makeRow(fn)));
        fitNames(this.body);
    }

    followWindow() {
        const top = Math.floor(this.element.scrollTop / TABLE_ROW_HEIGHT), bottom = Math.min(this.items.length, top + this.rowsInWindow());
        if (top < this.first || bottom > this.first + this.body.children.length) this.makeRows(top);
    }

    showChosen() {
        const {chosen} = this.page, {element} = this;
        if (chosen && !this.items.includes(chosen)) this.draw(chosen);
        this.body.querySelector('.current')?.classList.remove('current');
        const rank = this.items.indexOf(chosen);
        if (rank < 0) return;
        if (!this.body.children[rank - this.first]) this.makeRows(rank);
        const row = this.body.children[rank - this.first];
        row.classList.add('current');
        // scrollIntoView() would move the whole page too, on a small screen.
        const top = row.getBoundingClientRect().top - element.getBoundingClientRect().top, heading = element.querySelector('thead');
        element.scrollTop += top - clamp(top, heading?.offsetHeight ?? 0, element.clientHeight - TABLE_ROW_HEIGHT);
    }

    /** @param {number} step */
    move(step) {
        const {items, page} = this;
        if (!items.length) return;
        page.address.note('moving');
        page.choose(items[clamp(items.indexOf(page.chosen) + step, 0, items.length - 1)]);
        byId('spoken').textContent = this.body.querySelector('.current')?.textContent ?? '';
    }
}

/** @param {Costs} costs @param {number} before @param {number} after @param {boolean} isReal */
function changeCell(costs, before, after, isReal) {
    const cell = make('td', 'number', after === before ? '' : `${isReal ? '' : '~'}${costs.change(after - before)}`);
    const direction = after > before ? 'grew' : 'shrank';
    cell.classList.add(isReal ? direction : 'dim');
    cell.title = `${costs.comparison(before, after)}${isReal ? '' : ', which is within noise'}`;
    return cell;
}
