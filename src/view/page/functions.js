// The table of functions.

/** A row that chooses its function when clicked.
 * @param {Page} page @param {number} fn @param {Node[]} costCells */
function functionRow(page, fn, ...costCells) {
    const {profile, palette} = page;
    const name = make('td', 'name', palette.swatch(palette.groupOf[fn]), profile.names[fn]);
    name.title = profile.names[fn];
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
        this.column = 'self';
        this.reversed = false;
        this.list = new GrowingList(this.element, byId('function-rows'), 80, (fn) => {
            const {costs} = page;
            const row = functionRow(page, fn, costCell(costs, costs.self[fn]), costCell(costs, costs.total[fn]));
            row.classList.toggle('current', fn === page.chosen);
            return row;
        });
        this.headings = [...this.element.querySelectorAll('button')];
        for (const button of this.headings) {
            button.onclick = () => {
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
        });
    }

    /** @returns {(a: number, b: number) => number} */
    order() {
        const {self, total, profile: {names, modules, module}} = this.page.costs;
        const {compare} = new Intl.Collator('en');
        switch (this.column) {
        case 'total': return (a, b) => total[b] - total[a] || self[b] - self[a];
        case 'name': return (a, b) => compare(names[a], names[b]);
        case 'module': return (a, b) => compare(modules[module[a]], modules[module[b]]) || self[b] - self[a];
        default: return (a, b) => self[b] - self[a] || total[b] - total[a];
        }
    }

    draw() {
        const {costs, matched} = this.page;
        const shown = [...costs.total.keys()].filter((fn) => fn && costs.total[fn] && (!matched || matched[fn]));
        shown.sort(this.order());
        this.list.show(this.reversed ? shown.reverse() : shown);
        this.element.scrollTop = 0;
        const descending = ['self', 'total'].includes(this.column) !== this.reversed;
        for (const {dataset, parentElement} of this.headings) {
            if (dataset.sort === this.column) parentElement?.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
            else parentElement?.removeAttribute('aria-sort');
        }
    }

    showChosen() {
        this.list.body.querySelector('.current')?.classList.remove('current');
        const row = this.list.body.children[this.list.items.indexOf(this.page.chosen)];
        row?.classList.add('current');
        row?.scrollIntoView({block: 'nearest'});
    }

    /** @param {number} step */
    move(step) {
        const {items} = this.list, index = clamp(items.indexOf(this.page.chosen) + step, 0, items.length - 1);
        if (!this.list.reach(index)) return;
        this.page.choose(items[index]);
        byId('spoken').textContent = this.list.reach(index).textContent;
    }
}
