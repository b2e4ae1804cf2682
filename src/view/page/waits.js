// The waits of a wall-time profile: the list, and for one of them its line and its waker's stack.

/**
 * @typedef {{waiter: string, culprit: string, isIdle: boolean, isRunnable: boolean, count: number, threads: number}} WaitRow
 * @typedef {{frames: number[], place: number}} WaitStack innermost first; `place` is a position in it
 * @typedef {{row: number, stack?: WaitStack, culpritStack?: WaitStack, culprit?: string, held?: boolean}} Wait
 *     those of a row that have the same stacks; the rarest have none
 * @typedef {{name: string, module: string, file?: string, line?: number,
 *            firstLine?: number, source?: string[]}} WaitFrame
 * @typedef {{hasCauses: boolean, rows: WaitRow[], waits: Wait[], frames: WaitFrame[]}} Waits
 */

const IDLE_ROW = -1;
const MOST_WAKERS = 50;
const WAIT_TEXT_ROOM = 80;
const UPPER_WITH_WAITS = 42; // percent of the height that the flame graph starts with

class WaitsView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.data = page.profile.waits;
        this.element = byId('waits');
        this.shown = false;
        this.showsIdle = false;
        this.chosenRow = IDLE_ROW;
        this.chosenWait = this.firstWait = -1;
        this.byWait = new Float64Array(this.data.waits.length);
        this.byRow = new Float64Array(this.data.rows.length);
        this.list = new GrowingList(this.element, byId('wait-rows'), 80, (row) => this.makeRow(row));
        new ResizeObserver(() => byId('wait-detail').querySelectorAll('table').forEach(fitNames)).observe(byId('wait-detail'));
        byId('lower-switch').hidden = !this.data.rows.length;
        byId('show-functions').onclick = () => this.switchTo(false);
        byId('show-waits').onclick = () => this.switchTo(true);
        onKeys(document, {w: () => this.switchTo(!this.shown)});
        onKeys(this.element, {ArrowUp: () => this.move(-1), ArrowDown: () => this.move(1), Enter: () => this.toggleIdle()});
    }

    /** @returns {ViewState} */
    state() {
        const isFirst = this.chosenRow === (this.list.items[0] ?? IDLE_ROW) && this.chosenWait === this.firstWait;
        return {
            waits: this.shown === (this.data.hasCauses && this.data.rows.length > 0) ? '' : String(Number(this.shown)),
            wait: isFirst ? '' : `${this.chosenRow}.${this.chosenWait}`,
            idle: this.showsIdle ? '1' : '',
        };
    }

    /** Call draw() next.
     * @param {ViewState} state */
    restore({waits, wait, idle}) {
        [this.chosenRow = NaN, this.chosenWait = -1] = wait ? wait.split('.').map(Number) : [];
        this.showsIdle = Boolean(idle);
        this.show(waits ? waits === '1' : this.data.hasCauses);
    }

    /** @param {boolean} shown */
    switchTo(shown) {
        this.page.address.note();
        this.show(shown);
        if (!this.shown) this.page.drawChosen(); // nothing scrolls while it is hidden
    }

    /** @param {boolean} shown */
    show(shown) {
        this.shown = shown && this.data.rows.length > 0;
        byId('show-waits').setAttribute('aria-pressed', String(this.shown));
        byId('show-functions').setAttribute('aria-pressed', String(!this.shown));
        for (const id of ['waits', 'wait-detail']) byId(id).hidden = !this.shown;
        for (const id of ['functions', 'detail']) byId(id).hidden = this.shown;
    }

    /** Call when the costs have changed. */
    draw() {
        const {costs: {byStack}, profile: {stackWait}} = this.page, {rows, waits} = this.data, {byWait, byRow} = this;
        byWait.fill(0);
        byRow.fill(0);
        stackWait.forEach((number, stack) => number && (byWait[number - 1] += byStack[stack]));
        waits.forEach(({row}, index) => byRow[row] += byWait[index]);
        const order = [...rows.keys()].filter((row) => byRow[row]).sort((a, b) => byRow[b] - byRow[a]);
        const idle = order.filter((row) => rows[row].isIdle), items = order.filter((row) => !rows[row].isIdle);
        if (idle.length) items.push(IDLE_ROW, ...this.showsIdle ? idle : []);
        if (!items.includes(this.chosenRow)) this.chosenRow = items[0] ?? IDLE_ROW;
        this.list.show(items);
        if (items.length) this.list.reach(items.indexOf(this.chosenRow));
        this.drawDetail();
    }

    /** @param {number} index */
    makeRow(index) {
        const {costs} = this.page, {rows} = this.data, row = rows[index];
        const weight = row ? this.byRow[index] : this.byRow.reduce((sum, each, at) => rows[at].isIdle ? sum + each : sum, 0);
        const text = row ? make('td', 'name', shortenArguments(row.waiter, WAIT_TEXT_ROOM),
            make('span', 'culprit', row.culprit && `, ${shortenArguments(row.culprit, WAIT_TEXT_ROOM)}`))
            : make('td', 'dim', `${this.showsIdle ? '▾' : '▸'} Threads that wait for work, or for others to end`);
        if (row) text.title = row.culprit ? `${row.waiter}, ${row.culprit}` : row.waiter;
        const line = make('tr', row?.isIdle ? 'idle' : '', costCell(costs, weight), make('td', 'number', formatTime(weight)), text);
        line.classList.toggle('current', index === this.chosenRow);
        line.onclick = () => {
            this.choose(index);
            this.toggleIdle();
        };
        return line;
    }

    toggleIdle() {
        if (this.chosenRow !== IDLE_ROW) return;
        this.page.address.note();
        this.showsIdle = !this.showsIdle;
        this.draw();
    }

    /** @param {number} row */
    choose(row) {
        this.page.address.note();
        this.chosenRow = row;
        this.list.body.querySelector('.current')?.classList.remove('current');
        const line = this.list.reach(this.list.items.indexOf(row));
        line.classList.add('current');
        line.scrollIntoView({block: 'nearest'});
        byId('spoken').textContent = line.textContent;
        this.drawDetail();
    }

    /** @param {number} step */
    move(step) {
        const {items} = this.list;
        this.page.address.note('moving');
        if (items.length) this.choose(items[clamp(items.indexOf(this.chosenRow) + step, 0, items.length - 1)]);
    }

    drawDetail() {
        const {rows, waits, hasCauses} = this.data, {byWait} = this, row = rows[this.chosenRow];
        const waiter = byId('waiter'), waker = byId('waker');
        waiter.replaceChildren();
        waker.replaceChildren();
        const own = [...waits.keys()].filter((index) => waits[index].row === this.chosenRow && byWait[index])
            .sort((a, b) => byWait[b] - byWait[a]).slice(0, MOST_WAKERS);
        this.firstWait = own[0] ?? -1;
        if (!own.includes(this.chosenWait)) this.chosenWait = this.firstWait;
        if (!own.length) return;
        const wait = waits[this.chosenWait], threads = formatPlural(row.threads, 'thread');
        waiter.append(make('h2', '', 'Waits here'),
            make('p', 'note', `${row.count ? `${formatCount(row.count)} ended in ` : ''}${threads}, over the whole recording`));
        this.drawStack(waiter, wait.stack);
        if (row.isRunnable) return;
        if (!hasCauses) {
            waker.append(make('p', 'note', 'Who ended it is recorded as root, or with CAP_BPF and CAP_PERFMON.'));
            return;
        }
        waker.append(make('h2', '', wait.held ? 'Held by, until this released it' : 'Woken by'),
            make('div', 'wakers', make('table', '', ...own.map((index) => this.wakerRow(index)))));
        this.drawStack(waker, wait.culpritStack);
    }

    /** @param {number} index */
    wakerRow(index) {
        const culprit = this.data.waits[index].culprit ?? '[rare stacks]';
        const name = make('td', 'name', shortenArguments(culprit, WAIT_TEXT_ROOM / 2));
        name.title = culprit;
        const row = make('tr', index === this.chosenWait ? 'current' : '',
            costCell(this.page.costs, this.byWait[index], this.byRow[this.chosenRow]), name);
        return pressable(row, () => {
            this.page.address.note();
            this.chosenWait = index;
            this.drawDetail();
            /** @type {HTMLElement} */ (document.querySelector('.wakers .current')).focus();
        });
    }

    /** The line of its place, then its frames from there outwards.
     * @param {HTMLElement} parent @param {WaitStack | undefined} stack */
    drawStack(parent, stack) {
        if (!stack?.frames.length) return;
        const frames = stack.frames.map((frame) => this.data.frames[frame]), place = frames[stack.place];
        const source = parent.appendChild(make('table', 'code lines'));
        const table = parent.appendChild(make('table', 'stack'));
        const rows = frames.map((frame, index) => {
            const row = make('tr', index === stack.place ? 'current' : '', make('td', 'name', fittedName(frame.name)),
                make('td', 'module', frame.file ? `${frame.file}:${frame.line}` : frame.module));
            row.title = frame.name;
            return pressable(row, () => this.openFrame(frame, row, source));
        });
        if (stack.place) {
            const fold = make('tr', 'dim', make('td', '', `▸ ${stack.place} inner frame${stack.place > 1 ? 's' : ''}`), make('td', 'module'));
            table.append(pressable(fold, () => {
                fold.replaceWith(...rows.slice(0, stack.place));
                fitNames(table);
            }));
        }
        table.append(...rows.slice(stack.place));
        fitNames(table);
        this.drawSource(source, place);
    }

    /** Shows the frame's line if the page holds it, and the function in the flame graph.
     * @param {WaitFrame} frame @param {HTMLElement} row @param {HTMLElement} source */
    openFrame(frame, row, source) {
        row.parentElement?.querySelector('.current')?.classList.remove('current');
        row.classList.add('current');
        if (frame.source?.length) this.drawSource(source, frame);
        this.page.search(`"${frame.name}"`);
    }

    /** @param {HTMLElement} table @param {WaitFrame} frame */
    drawSource(table, {source = [], firstLine = 0, line}) {
        table.replaceChildren(...source.map((text, index) => {
            const row = make('tr', firstLine + index === line ? 'hot current' : '',
                make('td', 'place', String(firstLine + index)), make('td', '', text));
            row.title = text.trim();
            return row;
        }));
    }
}
