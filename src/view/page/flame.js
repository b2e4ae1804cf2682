// The flame graph. The canvas is only as large as the window onto the graph.

/** @typedef {{frame: Frame, x: number, width: number}} Box */

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 0.75;

class FlameView {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.element = byId('flame');
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame-canvas'));
        this.root = this.zoomed = this.cursor = Frame.root(page.costs, false, 0);
        /** @type {Box[][]} by depth */
        this.rows = [];
        this.element.onscroll = this.element.onfocus = this.element.onblur = () => this.draw();
        new ResizeObserver(() => this.layOut()).observe(this.element);
        this.canvas.onpointermove = (event) => this.showTip(event);
        this.canvas.onpointerleave = () => byId('tip').hidden = true;
        this.canvas.onclick = (event) => {
            const frame = this.frameAt(event);
            if (frame) this.zoom(frame);
        };
        onKeys(this.element, {
            ArrowUp: () => this.moveTo(this.cursor.parent),
            ArrowDown: () => this.moveTo(this.rows[this.cursor.depth + 1]?.find((box) => box.frame.parent === this.cursor)?.frame),
            ArrowLeft: () => this.moveSideways(-1),
            ArrowRight: () => this.moveSideways(1),
            Enter: () => this.zoom(this.cursor),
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

    /** @param {Frame} frame */
    zoom(frame) {
        this.zoomed = frame;
        this.layOut();
        // A frame that is low in the window moves up, to show what is under it.
        const top = frame.depth * ROW_HEIGHT, {scrollTop, clientHeight} = this.element;
        if (top > scrollTop + clientHeight / 2) this.element.scrollTop = top - 3 * ROW_HEIGHT;
        byId('tip').hidden = true;
        this.moveTo(frame);
    }

    /** @param {Frame | null | undefined} frame */
    moveTo(frame) {
        if (!frame) return;
        this.cursor = frame;
        const top = frame.depth * ROW_HEIGHT, {scrollTop, clientHeight} = this.element;
        this.element.scrollTop = clamp(scrollTop, top + ROW_HEIGHT - clientHeight, top);
        byId('spoken').textContent = `${this.page.profile.names[frame.fn]}, ${frame.costs.percent(frame.weight)}`;
        if (frame.fn) this.page.choose(frame.fn);
        else this.draw();
    }

    /** @param {number} step */
    moveSideways(step) {
        const row = this.rows[this.cursor.depth] ?? [];
        this.moveTo(row[row.findIndex((box) => box.frame === this.cursor) + step]?.frame);
    }

    layOut() {
        const extent = byId('flame-extent'), width = extent.clientWidth;
        const scale = width / this.zoomed.weight;
        this.rows = this.zoomed.path().map((frame) => [{frame, x: 0, width}]);
        for (let row = this.rows[this.zoomed.depth]; ;) {
            /** @type {Box[]} */
            const next = [];
            for (let {frame, x} of row) {
                for (const child of frame.children()) {
                    const box = {frame: child, x, width: child.weight * scale};
                    if (box.width < NARROWEST_BOX) break;
                    next.push(box);
                    x += box.width;
                }
            }
            if (!next.length) break;
            this.rows.push(row = next);
        }
        extent.style.height = `${this.rows.length * ROW_HEIGHT}px`;
        byId('unzoom').hidden = this.zoomed === this.root;
        this.draw();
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
        for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < last; depth++)
            for (const box of this.rows[depth]) this.drawBox(context, ink, box, depth * ROW_HEIGHT - scrollTop);
    }

    /** @param {CanvasRenderingContext2D} context
     * @param {{text: string, dim: string, accent: string, letter: number}} ink
     * @param {Box} box @param {number} y */
    drawBox(context, ink, {frame, x, width}, y) {
        const {palette, matched, chosen, profile} = this.page;
        const faded = matched ? !matched[frame.fn] : frame.depth < this.zoomed.depth;
        const inner = width > 2.5 ? width - 1 : width;
        context.fillStyle = palette.frame(frame.fn, faded);
        context.fillRect(x, y, inner, ROW_HEIGHT - 1);
        const isCursor = frame === this.cursor && document.activeElement === this.element;
        if (isCursor || (frame.fn && frame.fn === chosen && width > 4)) {
            context.strokeStyle = isCursor ? ink.accent : ink.text;
            const line = context.lineWidth = isCursor ? 2 : 1;
            context.strokeRect(x + line / 2, y + line / 2, inner - line, ROW_HEIGHT - 1 - line);
        }
        const room = Math.floor((width - 7) / ink.letter), name = profile.names[frame.fn];
        if (room < 3) return;
        context.fillStyle = faded ? ink.dim : ink.text;
        context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, y + 12.5, width - 6);
        if (room < name.length + 9) return;
        const share = frame.costs.percent(frame.weight);
        context.globalAlpha = 0.62;
        context.fillText(share, x + width - 5 - share.length * ink.letter, y + 12.5);
        context.globalAlpha = 1;
    }

    /** @param {MouseEvent} event */
    frameAt({offsetX, offsetY}) {
        const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW_HEIGHT)];
        return row?.find((box) => offsetX >= box.x && offsetX < box.x + box.width)?.frame;
    }

    /** @param {MouseEvent} event */
    showTip(event) {
        const frame = this.frameAt(event), tip = byId('tip'), {costs, profile} = this.page;
        tip.hidden = !frame;
        if (!frame) return;
        const {fn, weight} = frame;
        const zoomShare = frame.depth > this.zoomed.depth && this.zoomed.depth
            ? ` · ${formatPercent(weight, this.zoomed.weight)} of the zoom` : '';
        tip.replaceChildren(make('b', '', profile.names[fn]), `${costs.percent(weight)} · ${costs.amount(weight)}${zoomShare}`);
        if (fn) {
            tip.append(make('div', 'dim', `Over all calls: ${costs.percent(costs.self[fn])} self, ${costs.percent(costs.total[fn])} total`),
                make('div', 'dim', profile.modules[profile.module[fn]], profile.kind[fn] & Kind.INLINED ? ' (inlined)' : ''));
        }
        tip.style.left = '0';
        tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px`;
        tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight)}px`;
    }
}
