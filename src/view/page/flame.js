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
const NARROWEST_BOX = 0.75;
/** A wide chain of calls that pass nearly all of their cost on would push the rest out of sight. */
const FOLD = {leastFrames: 3, leastWidth: 0.15, passedOn: 0.97};

/** Drops template arguments, folders and then leading namespaces, until the name fits.
 * @param {string} name @param {number} room */
function shorten(name, room) {
    if (name.length <= room || name.length > 4000) return name;
    for (let before = ''; before !== name && !name.startsWith('<');)
        [before, name] = [name, name.replace(/<[^<>]+>/g, '')];
    name = name.replace(/(?:file:\/\/)?\/[^ ]*\//, '');
    const parts = name.split('::');
    while (parts.length > 1 && parts.join('::').length > room) parts.shift();
    return parts.join('::');
}

class FlameView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.element = byId('flame');
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
        this.root = this.zoomed = this.cursor = Frame.root(page.costs, false, 0);
        /** @type {Box[][]} */
        this.rows = [];
        this.folding = true;
        this.element.onscroll = this.element.onfocus = this.element.onblur = () => this.draw();
        new ResizeObserver(() => this.layOut()).observe(this.element);
        this.canvas.onpointermove = (event) => this.showTip(event);
        this.canvas.onpointerleave = () => byId('tip').hidden = true;
        this.canvas.onclick = (event) => {
            const box = this.boxAt(event);
            if (box) this.open(box);
        };
        onKeys(this.element, {
            ArrowUp: () => this.moveTo(this.cursorBox().above),
            ArrowDown: () => this.moveTo(this.rows[this.cursorBox().row + 1]?.find((box) => box.above?.frame === this.cursor)),
            ArrowLeft: () => this.moveSideways(-1),
            ArrowRight: () => this.moveSideways(1),
            Enter: () => this.open(this.cursorBox()),
        });
    }

    /** Takes the page's costs, direction and focus, and keeps the zoom where it still applies. */
    rebuild() {
        const {costs, inverted, focus} = this.page, old = this.root;
        this.root = Frame.root(costs, inverted, focus);
        const sameShape = old.inverted === inverted && old.fn === focus;
        this.cursor = this.zoomed = sameShape ? this.root.follow(this.zoomed) : this.root;
        if (!sameShape) this.element.scrollTop = 0;
        this.layOut();
    }

    /** @param {boolean} folding */
    fold(folding) {
        this.folding = folding;
        this.layOut();
    }

    /** @param {Box} box */
    open(box) {
        byId('tip').hidden = true;
        if (box.folded) this.fold(false);
        else this.zoom(box.frame);
    }

    /** @param {Frame} frame */
    zoom(frame) {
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
    moveTo(box) {
        if (!box) return;
        const frame = this.cursor = box.frame, top = box.row * ROW_HEIGHT, {scrollTop, clientHeight} = this.element;
        this.element.scrollTop = clamp(scrollTop, top + ROW_HEIGHT - clientHeight, top);
        byId('spoken').textContent = `${this.label(box)}, ${frame.costs.percent(frame.weight)}`;
        if (frame.fn && !box.folded) this.page.choose(frame.fn);
        else this.draw();
    }

    /** @param {number} step */
    moveSideways(step) {
        const box = this.cursorBox(), row = this.rows[box.row];
        this.moveTo(row[row.indexOf(box) + step]);
    }

    /** The frames from `first` on that can fold into one box, or null.
     * @param {Frame} first */
    foldable(first) {
        const chain = [];
        for (let frame = first, next; this.folding; frame = next) {
            next = frame.children()[0];
            if (!next || next.weight < FOLD.passedOn * first.weight) break;
            chain.push(frame);
        }
        return chain.length >= FOLD.leastFrames ? chain : null;
    }

    /** The zoomed frame and its ancestors, at full width.
     * @param {number} width */
    layOutPath(width) {
        const path = this.zoomed.path(), middle = path.slice(1, -2), folds = this.folding && middle.length >= FOLD.leastFrames;
        this.rows = [];
        for (const frame of folds ? [path[0], ...path.slice(-3)] : path) {
            const row = this.rows.length, folded = folds && row === 1 ? middle : null;
            this.rows.push([{frame, folded, above: this.rows[row - 1]?.[0] ?? null, row, x: 0, width}]);
        }
    }

    layOut() {
        const extent = byId('flame-extent'), full = extent.clientWidth, scale = full / this.zoomed.weight;
        this.layOutPath(full);
        for (let row = this.rows.length; this.rows[row - 1]; row++) {
            for (const above of this.rows[row - 1]) {
                let {x} = above;
                // The frame that starts a chain stays, as does the one that ends it.
                for (const child of above.frame.children()) {
                    const width = child.weight * scale;
                    if (width < NARROWEST_BOX) break;
                    const inChain = width > FOLD.leastWidth * full && !above.folded && above.frame.fn &&
                        child.weight >= FOLD.passedOn * above.frame.weight;
                    const folded = inChain ? this.foldable(child) : null;
                    (this.rows[row] ??= []).push({frame: folded?.[folded.length - 1] ?? child, folded, above, row, x, width});
                    x += width;
                }
            }
        }
        extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
        byId('unzoom').hidden = this.zoomed === this.root;
        byId('fold').setAttribute('aria-pressed', String(this.folding));
        this.draw();
    }

    /** @param {Box} box */
    label({frame, folded}) {
        const {names} = this.page.profile;
        return folded ? `${folded.length} frames: ${folded.slice(0, 40).map(({fn}) => names[fn]).join(' › ')}` : names[frame.fn];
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
        const faded = matched ? !(folded ?? [frame]).some(({fn}) => matched[fn]) : !!folded || frame.depth < this.zoomed.depth;
        const inner = width > 2.5 ? width - 1 : width;
        context.fillStyle = palette.frame(frame.fn, faded);
        context.fillRect(x, y, inner, ROW_HEIGHT - 1);
        const isCursor = frame === this.cursor && document.activeElement === this.element;
        if (isCursor || (chosen && (folded ?? [frame]).some(({fn}) => fn === chosen) && width > 4)) {
            context.strokeStyle = isCursor ? ink.accent : ink.text;
            const line = context.lineWidth = isCursor ? 2 : 1;
            context.strokeRect(x + line / 2, y + line / 2, inner - line, ROW_HEIGHT - 1 - line);
        }
        const room = Math.floor((width - 7) / ink.letter);
        if (room < 3) return;
        const label = this.label(box), name = folded ? label : shorten(label, room);
        context.fillStyle = faded ? ink.dim : ink.text;
        context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, y + 12.5, width - 6);
        if (room < name.length + 9) return;
        const share = frame.costs.percent(frame.weight);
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
        if (box.folded) {
            tip.append(make('div', 'dim', 'Click to show every frame.'));
        } else if (fn) {
            tip.append(make('div', 'dim', `Over all calls: ${costs.percent(costs.self[fn])} self, ${costs.percent(costs.total[fn])} total`),
                make('div', 'dim', profile.modules[profile.module[fn]], profile.kind[fn] & Kind.INLINED ? ' (inlined)' : ''));
        }
        tip.style.left = '0';
        tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
        tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight)}px`;
    }
}
