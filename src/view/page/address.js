// Keeps what is shown in the address, so that Back, Forward, reload and links work, and undoes steps.

/** @typedef {Record<string, string>} ViewState as in the address, with '' for a default */

/** Escape undoes the changes to these, and leaves such choices as the tab and the event. */
const NARROWING = ['via', 'zoom', 'open', 'focus', 'search', 'group', 'time', 'threads'];
const MOST_UNDO_STEPS = 100;
/** Browsers refuse to change the address as fast as a held key repeats. */
const AMEND_DELAY_MS = 200;

function addressFields() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {ViewState} state */
function formatAddress(state) {
    return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

class Address {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        /** @type {ViewState} */
        this.state = {};
        /** @type {ViewState[]} the values that each step replaced */
        this.undoSteps = [];
        this.gesture = '';
        this.isNoted = false;
        this.amendTimer = 0;
    }

    start() {
        addEventListener('popstate', () => this.load());
        this.load();
    }

    load() {
        clearTimeout(this.amendTimer);
        this.amendTimer = 0;
        const fields = addressFields();
        if (!this.page.frames.isShown(fields.frames)) return location.reload();
        this.undoSteps = history.state ?? [];
        this.show(fields);
    }

    /** @param {ViewState} state */
    show(state) {
        this.isNoted = true;
        this.page.restore(state);
        this.isNoted = false;
        this.gesture = '';
        this.state = this.page.state();
    }

    /** Call on any change. All that one event changes is one step, and so is a run of one `gesture`, such as typing. */
    note(gesture = '') {
        if (this.isNoted) return;
        this.isNoted = true;
        queueMicrotask(() => {
            this.isNoted = false;
            const state = this.page.state();
            if (formatAddress(state) === formatAddress(this.state)) return;
            if (gesture && gesture === this.gesture) return this.amend();
            this.flush();
            this.remember(state);
            this.gesture = gesture;
            this.push(state);
        });
    }

    /** Makes the changes part of the last step. */
    amend() {
        this.state = this.page.state();
        this.amendTimer ||= setTimeout(() => this.flush(), AMEND_DELAY_MS);
    }

    flush() {
        if (!this.amendTimer) return;
        clearTimeout(this.amendTimer);
        this.amendTimer = 0;
        history.replaceState(this.undoSteps, '', formatAddress(this.state));
    }

    /** @param {ViewState} state */
    push(state) {
        this.flush();
        history.pushState(this.undoSteps, '', formatAddress(this.state = state));
    }

    /** @param {ViewState} state the next */
    remember(state) {
        const changed = NARROWING.filter((key) => state[key] !== this.state[key]);
        if (changed.some((key) => state[key])) {
            const step = Object.fromEntries([...changed, 'function'].map((key) => [key, this.state[key]]));
            this.undoSteps = [...this.undoSteps, step].slice(-MOST_UNDO_STEPS);
        } else {
            // What was reset by hand is not brought back.
            this.undoSteps = this.undoSteps.filter((step) => !changed.some((key) => key in step));
        }
    }

    undo() {
        this.flush();
        const {state} = this;
        let step;
        do step = this.undoSteps.pop();
        while (step && Object.entries(step).every(([key, value]) => key === 'function' || state[key] === value));
        step ??= this.stepOutOfLink();
        if (!step) return;
        this.show({...state, ...step});
        this.push(this.state);
    }

    /** A link comes without the steps that led to it.
     * @returns {ViewState | undefined} */
    stepOutOfLink() {
        const key = NARROWING.find((each) => this.state[each]), via = this.state.via.split('.');
        if (key === 'via') return {function: via.pop() ?? '', via: via.join('.')};
        return key ? {[key]: ''} : undefined;
    }
}

/** FNV-1a.
 * @param {string} text */
function hashText(text, hash = 0x811c9dc5) {
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return hash >>> 0;
}

/** Short words for functions. They follow from the names, so an address outlives a new profile of the same program. */
class FunctionKeys {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        /** @type {Map<number, number>} */
        this.byHash = new Map();
        /** @type {Uint32Array | null} */
        this.made = null;
    }

    hashes() {
        const {names, modules, module, kind} = this.profile;
        return this.made ??= kind.map((value, fn) => {
            let hash = hashText(names[fn], hashText(modules[module[fn]]) + (value & Kind.INLINED));
            while (this.byHash.has(hash)) hash = (hash + 1) >>> 0;
            this.byHash.set(hash, fn);
            return hash;
        });
    }

    /** @param {number} fn */
    of(fn) {
        return fn ? this.hashes()[fn].toString(36) : '';
    }

    /** 0 if there is none.
     * @param {string | undefined} key */
    find(key) {
        return key && this.hashes() ? this.byHash.get(parseInt(key, 36)) ?? 0 : 0;
    }
}

/** Each thread's id; with its position too, where merged recordings share the id.
 * @param {Thread[]} threads */
function threadKeys(threads) {
    const seen = new Set();
    return threads.map(({tid}, index) => {
        const key = seen.has(tid) ? `${tid}_${index}` : String(tid);
        seen.add(tid);
        return key;
    });
}
