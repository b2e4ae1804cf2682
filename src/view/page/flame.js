// The flame graph. The canvas is only as large as the window onto the graph.

/**
 * @typedef {object} Box
 * @property {Frame} frame
 * @property {Frame[] | null} folded the frames that it stands for, of which `frame` is the last
 * @property {Box | null} above
 * @property {number} row
 * @property {number} x
 * @property {number} width
 */

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 1;
/** Narrower boxes would only make a blur, so they are drawn as one if together they are this wide. */
const NARROWEST_REST = 3;
const FOLDED_NAME_ROOM = 32;

class FlameView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.element = byId('flame');
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
        this.root = this.zoomed = this.cursor = Frame.root(page.costs, false, 0);
        /** @type {Box[][]} */
        this.rows = [];
        this.folds = new Folds(page.keys);
        this.element.onscroll = this.element.onfocus = this.element.onblur = () => this.draw();
        new ResizeObserver(() => this.layOut()).observe(this.element);
        this.canvas.onpointermove = (event) => this.showTip(event);
        this.canvas.onpointerleave = () => byId('tip').hidden = true;
        this.canvas.onclick = (event) => {
            const box = this.boxAt(event);
            if (box) this.open(box);
        };
        onKeys(this.element, {
            ArrowUp: () => this.step(this.cursorBox().above),
            ArrowDown: () => this.step(this.rows[this.cursorBox().row + 1]?.find((box) => box.above?.frame === this.cursor)),
            ArrowLeft: () => this.moveSideways(-1),
            ArrowRight: () => this.moveSideways(1),
            Enter: () => this.open(this.cursorBox()),
        });
    }

    /** Takes the page's costs, direction and focus, and keeps the zoom where it still applies.
     * @param {string[]} [steps] to another zoom */
    rebuild(steps) {
        const {costs, inverted, focus, keys, palette} = this.page, old = this.root;
        const sameShape = old.inverted === inverted && old.fn === focus;
        if (!sameShape && !steps) this.folds.opened = [];
        this.folds.hottest = costs.self.reduce((best, weight, fn) => weight > costs.self[best] ? fn : best, 0);
        this.root = Frame.root(costs, inverted, focus);
        this.cursor = this.zoomed = this.root.follow(steps ?? (sameShape ? this.zoomed.steps(keys) : []), keys, palette.groupOf);
        if (!sameShape || steps) this.element.scrollTop = 0;
        this.layOut();
    }

    toggleFolding() {
        this.page.address.note();
        this.folds.enabled = !this.folds.enabled;
        this.folds.opened = [];
        this.layOut();
    }

    /** @param {Box} box */
    open({frame, folded}) {
        byId('tip').hidden = true;
        if (!folded) return this.zoom(frame);
        this.page.address.note();
        this.folds.open(folded);
        this.layOut();
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.page.address.note();
        this.cursor = this.zoomed = frame;
        this.layOut();
        // A frame that is low in the window moves up, to show what is under it.
        const box = this.cursorBox(), {scrollTop, clientHeight} = this.element;
        if (box.row * ROW_HEIGHT > scrollTop + clientHeight / 2) this.element.scrollTop = (box.row - 3) * ROW_HEIGHT;
        this.moveTo(box);
    }

    cursorBox() {
        return this.rows.flat().find((box) => box.frame === this.cursor) ?? this.rows[0][0];
    }

    /** @param {Box | null | undefined} box */
    step(box) {
        this.page.address.note('moving');
        if (box) this.moveTo(box);
    }

    /** @param {Box} box */
    moveTo(box) {
        const frame = this.cursor = box.frame, top = box.row * ROW_HEIGHT, {scrollTop, clientHeight} = this.element;
        this.element.scrollTop = clamp(scrollTop, top + ROW_HEIGHT - clientHeight, top);
        byId('spoken').textContent = `${this.label(box)}, ${frame.costs.percent(frame.weight)}`;
        if (frame.fn && !box.folded) this.page.choose(frame.fn);
        else this.draw();
    }

    /** @param {number} step */
    moveSideways(step) {
        const box = this.cursorBox(), row = this.rows[box.row];
        this.step(row[row.indexOf(box) + step]);
    }

    /** The zoomed frame and its ancestors, at full width.
     * @param {number} width */
    layOutPath(width) {
        this.rows = [];
        this.folds.rowsOf(this.zoomed.path()).forEach((run, row) => this.rows.push([
            {frame: run[run.length - 1], folded: run.length > 1 ? run : null, above: this.rows[row - 1]?.[0] ?? null, row, x: 0, width}]));
    }

    /** @param {Box} above @param {number} full the graph's width */
    layOutChildren(above, full) {
        const parent = above.frame, row = above.row + 1, scale = full / this.zoomed.weight;
        const isSummary = parent.isRest && parent !== this.zoomed;
        if (isSummary && (parent.group >= 0 || above.width < FOLD.leastWidth * full)) return;
        let {x} = above;
        for (const [rank, child] of (isSummary ? parent.byGroup(this.page.palette.groupOf) : parent.children()).entries()) {
            const width = child.weight * scale;
            if (width < NARROWEST_BOX && isSummary) return;
            if (width < NARROWEST_BOX) {
                const frame = above.width < NARROWEST_REST ? null : parent.rest(rank);
                if (frame && frame.weight * scale >= NARROWEST_REST)
                    (this.rows[row] ??= []).push({frame, folded: null, above, row, x, width: frame.weight * scale});
                return;
            }
            // The frame that starts a chain stays, as does the one that ends it.
            const inChain = width > FOLD.leastWidth * full && !above.folded && parent.fn && child.weight >= FOLD.passedOn * parent.weight;
            const folded = inChain ? this.folds.chainFrom(child) : null;
            (this.rows[row] ??= []).push({frame: folded?.[folded.length - 1] ?? child, folded, above, row, x, width});
            x += width;
        }
    }

    layOut() {
        const extent = byId('flame-extent'), full = extent.clientWidth;
        this.layOutPath(full);
        for (let row = this.rows.length - 1; this.rows[row]; row++)
            for (const above of this.rows[row]) this.layOutChildren(above, full);
        extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
        byId('unzoom').hidden = this.zoomed === this.root;
        byId('fold').setAttribute('aria-pressed', String(this.folds.enabled));
        this.draw();
    }

    /** @param {Box} box */
    label({frame, folded}) {
        const {names} = this.page.profile;
        if (frame.group >= 0) return `${formatCount(frame.children().length)} of ${this.page.palette.groups[frame.group].label || 'other kinds'}`;
        if (frame.isRest) return formatPlural(frame.children().length, 'small function');
        if (!folded) return names[frame.fn];
        return `${folded.length} frames: ${folded.slice(0, 40).map(({fn}) => shorten(names[fn], FOLDED_NAME_ROOM)).join(' › ')}`;
    }

    draw() {
        const {clientHeight: height, scrollTop} = this.element, width = byId('flame-extent').clientWidth;
        const context = freshContext(this.canvas, width, height), style = getComputedStyle(this.element);
        this.canvas.style.cssText = `width: ${width}px; height: ${height}px`;
        context.font = `11px ${style.getPropertyValue('--mono')}`;
        const ink = {
            text: style.color, dim: style.getPropertyValue('--dim'),
            accent: style.getPropertyValue('--accent'), letter: context.measureText('m').width,
        };
        const last = Math.min(this.rows.length, (scrollTop + height) / ROW_HEIGHT);
        for (let row = Math.floor(scrollTop / ROW_HEIGHT); row < last; row++)
            for (const box of this.rows[row]) this.drawBox(context, ink, box, row * ROW_HEIGHT - scrollTop);
    }

    /** @param {CanvasRenderingContext2D} context
     * @param {{text: string, dim: string, accent: string, letter: number}} ink
     * @param {Box} box @param {number} y */
    drawBox(context, ink, box, y) {
        const {palette, matched, chosen} = this.page, {frame, folded, x, width} = box;
        const held = frame.isRest ? frame.children() : folded ?? [frame];
        const faded = matched ? !held.some(({fn}) => matched[fn]) : !!folded || frame.depth < this.zoomed.depth;
        const inner = width > 2.5 ? width - 1 : width;
        const coloured = frame.group < 0 ? frame.fn : held[0].fn;
        // Of a box of small functions, a search lights only as much as it found.
        const lit = matched && frame.isRest && !faded
            ? Math.max(NARROWEST_REST, inner * held.reduce((sum, {fn, weight}) => sum + matched[fn] * weight, 0) / frame.weight) : inner;
        if (lit < inner) {
            context.fillStyle = palette.frame(coloured, true);
            context.fillRect(x, y, inner, ROW_HEIGHT - 1);
        }
        context.fillStyle = frame.costs.old && !(matched && faded)
            ? palette.change(frame.oldWeight, frame.weight, frame.costs.mayBeNoise(frame.oldWeight, frame.weight))
            : palette.frame(coloured, faded);
        context.fillRect(x, y, Math.min(lit, inner), ROW_HEIGHT - 1);
        const isCursor = frame === this.cursor && document.activeElement === this.element;
        if (isCursor || (chosen && (folded ?? [frame]).some(({fn}) => fn === chosen) && width > 4)) {
            context.strokeStyle = isCursor ? ink.accent : ink.text;
            const line = context.lineWidth = isCursor ? 2 : 1;
            context.strokeRect(x + line / 2, y + line / 2, inner - line, ROW_HEIGHT - 1 - line);
        }
        const room = Math.floor((width - 7) / ink.letter);
        if (room < 3) return;
        const label = this.label(box), name = folded || frame.isRest ? label : shorten(label, room);
        context.fillStyle = faded && (matched || !frame.costs.old) ? ink.dim : ink.text;
        context.fillText(clip(name, room), x + 4, y + 12.5, width - 6);
        if (room < name.length + 10) return;
        const share = frame.costs.old ? frame.costs.change(frame.weight - frame.oldWeight) : frame.costs.percent(frame.weight);
        context.globalAlpha = 0.62;
        context.fillText(share, x + width - 5 - share.length * ink.letter, y + 12.5);
        context.globalAlpha = 1;
    }

    /** @param {MouseEvent} event */
    boxAt({offsetX, offsetY}) {
        const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW_HEIGHT)];
        return row?.find((box) => offsetX >= box.x && offsetX < box.x + box.width);
    }

    /** @param {MouseEvent} event */
    showTip(event) {
        const box = this.boxAt(event), tip = byId('tip'), {costs, profile} = this.page;
        tip.hidden = !box;
        if (!box) return;
        const {frame} = box, {fn, weight} = frame;
        const zoomShare = frame.depth > this.zoomed.depth && this.zoomed.depth
            ? ` · ${formatPercent(weight, this.zoomed.weight)} of the zoom` : '';
        tip.replaceChildren(make('b', '', this.label(box)), `${costs.percent(weight)} · ${costs.amount(weight)}${zoomShare}`);
        if (costs.old) tip.append(make('div', '', costs.comparison(frame.oldWeight, weight),
            weight !== frame.oldWeight && costs.mayBeNoise(frame.oldWeight, weight) ? ', which is within noise' : ''));
        if (box.folded || frame.isRest) {
            tip.append(make('div', 'dim', 'Click to show them.'));
        } else if (fn) {
            tip.append(make('div', 'dim', `Over all calls: ${costs.percent(costs.self[fn])} self, ${costs.percent(costs.total[fn])} total`),
                make('div', 'dim', profile.modules[profile.module[fn]], profile.kind[fn] & Kind.INLINED ? ' (inlined)' : ''));
        }
        tip.style.left = '0';
        tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
        tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight)}px`;
    }
}
