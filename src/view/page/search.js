// Finds the functions that a search means. A regular expression can backtrack for years, and nothing
// can interrupt it but the end of its thread, so it runs in a worker.

const SEARCH_PATIENCE_MS = 4000;

/** The worker's whole program. Its first message brings the texts. */
function matchInWorker() {
    /** @type {string[]} */
    let texts = [];
    onmessage = ({data}) => {
        texts = data.texts ?? texts;
        postMessage(null);
        postMessage(Uint8Array.from(texts, (text) => data.expression.test(text)));
    };
}

class Search {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        /** @type {Worker | null} */
        this.worker = null;
        this.isBusy = false;
        this.timer = 0;
    }

    /** Takes a part of a name, a "whole name" or an /expression/, and ignores case. The first two are
     * answered at once, and a search that another overtakes is never answered.
     * @param {string} text
     * @param {(wanted: ((fn: number) => boolean) | null, problem?: string) => void} answer */
    run(text, answer) {
        this.cancel();
        const {names, modules, module} = this.profile, source = /^\/(.+)\/i?$/.exec(text)?.[1];
        if (!text) return answer(null);
        /** @param {ArrayLike<number | boolean>} hits by name, then by module */
        const found = (hits) => answer((fn) => Boolean(hits[fn] || hits[names.length + module[fn]]));
        const texts = names.concat(modules), lower = text.toLowerCase();
        if (/^".+"$/s.test(text)) return found(texts.map((each) => `"${each.toLowerCase()}"` === lower));
        if (!source) return found(texts.map((each) => each.toLowerCase().includes(lower)));
        let expression;
        try {
            expression = new RegExp(source, 'i');
        } catch (error) {
            return answer(null, `Invalid expression: ${String(error).split(': ').pop()?.toLowerCase()}`);
        }
        const giveUp = () => {
            this.cancel();
            answer(null, 'The expression takes too long. Avoid a repeat within a repeat, such as (a+)+');
        };
        const isNew = !this.worker;
        this.worker ??= startWorker(matchInWorker);
        this.isBusy = true;
        this.worker.onerror = (event) => {
            event.preventDefault();
            giveUp();
        };
        this.worker.onmessage = ({data: hits}) => {
            clearTimeout(this.timer);
            this.isBusy = !hits;
            if (hits) found(hits);
            else this.timer = setTimeout(giveUp, SEARCH_PATIENCE_MS);
        };
        this.worker.postMessage({expression, texts: isNew ? texts : null});
    }

    cancel() {
        if (!this.worker || !this.isBusy) return;
        clearTimeout(this.timer);
        this.worker.onmessage = this.worker.onerror = null;
        this.worker.terminate();
        this.worker = null;
        this.isBusy = false;
    }
}

/** @param {() => void} main */
function startWorker(main) {
    return new Worker(URL.createObjectURL(new Blob([`(${main})()`], {type: 'text/javascript'})));
}
