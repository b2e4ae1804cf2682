// Building blocks. Names reach the page only as text nodes, never as markup.

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...children);
    return element;
}

/** Sizes a canvas for the screen's density, which clears it.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
function freshContext(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
}

/** Follows the pointer until its button is released.
 * @param {PointerEvent} press @param {(event: PointerEvent) => void} move @param {(cancelled: boolean) => void} done */
function drag(press, move, done) {
    if (press.button || press.ctrlKey) return; // a context menu
    const element = /** @type {HTMLElement} */ (press.currentTarget);
    element.setPointerCapture(press.pointerId);
    element.onpointermove = move;
    element.onpointerup = element.onpointercancel = ({type}) => {
        element.onpointermove = element.onpointerup = element.onpointercancel = null;
        done(type === 'pointercancel');
    };
}

/** @param {EventTarget} target @param {Record<string, () => void>} actions by key */
function onKeys(target, actions) {
    target.addEventListener('keydown', (any) => {
        const event = /** @type {KeyboardEvent} */ (any), action = actions[event.key];
        if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
        if (event.target instanceof HTMLInputElement && event.target !== target) return;
        if (document.querySelector('dialog[open]')) return;
        event.preventDefault();
        event.stopPropagation();
        action();
    });
}

/** @param {HTMLElement} row @param {() => void} action */
function pressable(row, action) {
    row.tabIndex = 0;
    row.onclick = action;
    onKeys(row, {Enter: action});
    return row;
}

/** A long list whose rows are made as they are scrolled to. */
class GrowingList {
    /** @param {HTMLElement} scroller @param {HTMLElement} body @param {number} step
     * @param {(item: number) => HTMLElement} makeRow */
    constructor(scroller, body, step, makeRow) {
        this.body = body;
        this.step = step;
        this.makeRow = makeRow;
        /** @type {number[]} */
        this.items = [];
        scroller.addEventListener('scroll', () => {
            if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight)
                this.reach(body.children.length);
        });
    }

    /** @param {number[]} items */
    show(items) {
        this.items = items;
        this.body.replaceChildren();
        this.reach(0);
    }

    /** Makes the row at `index`, and some after it.
     * @param {number} index */
    reach(index) {
        const made = this.body.children.length;
        if (index >= made) this.body.append(...this.items.slice(made, index + this.step).map(this.makeRow));
        return this.body.children[index];
    }
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/** @param {number} part @param {number} whole */
function formatPercent(part, whole) {
    return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

/** @param {number} count */
function formatCount(count) {
    return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** @param {number} count @param {string} noun */
function formatPlural(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} ns */
function formatTime(ns, digits = 3) {
    const [size, unit] = ns >= 1e9 ? [1e9, 's'] : ns >= 1e6 ? [1e6, 'ms'] : ns >= 1e3 ? [1e3, 'µs'] : [1, 'ns'];
    return ns ? `${Number((ns / size).toPrecision(digits))} ${unit}` : '0';
}

/** A table cell with a percentage and a bar.
 * @param {Costs} costs @param {number} weight */
function costCell(costs, weight, whole = costs.whole) {
    const cell = make('td', 'number', weight ? formatPercent(weight, whole) : '');
    if (weight) {
        cell.title = costs.amount(weight);
        cell.style.setProperty('--share', formatPercent(weight, whole));
    }
    return cell;
}
