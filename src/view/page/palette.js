// A colour stands for a group of code, the same in every view: each of the heaviest modules, the
// other modules, JIT code, the kernel, and the ways of waiting.

/** @typedef {{label: string, hue: number, saturation: number}} Group */

const MODULE_HUES = [212, 42, 268, 178, 328];

class Palette {
    /** @param {Costs} costs of the whole recording */
    constructor(costs) {
        const {modules, module, kind} = costs.profile;
        const weights = modules.map(() => 0);
        kind.forEach((value, fn) => {
            if ((value & Kind.PLAIN) === Kind.USER) weights[module[fn]] += costs.self[fn] + costs.total[fn] / 1e3;
        });
        const heaviest = [...weights.keys()].filter((index) => weights[index])
            .sort((a, b) => weights[b] - weights[a]).slice(0, MODULE_HUES.length);
        /** @type {Group[]} */
        this.groups = heaviest.map((index, rank) => ({label: modules[index], hue: MODULE_HUES[rank], saturation: 78}));
        /** @param {string} label @param {number} hue @param {number} saturation */
        const add = (label, hue, saturation) => this.groups.push({label, hue, saturation}) - 1;
        const byKind = {
            [Kind.USER]: add('other modules', 70, 42),
            [Kind.JIT]: add('JIT code', 132, 52),
            [Kind.KERNEL]: add('kernel', 16, 88),
            [Kind.MARKER]: add('', 220, 8),
            [Kind.RUNNABLE]: add('waiting for a CPU', 352, 70),
            [Kind.BLOCKED]: add('blocked', 215, 16),
        };
        this.groupOf = kind.map((value, fn) => {
            const plain = value & Kind.PLAIN, rank = heaviest.indexOf(module[fn]);
            return plain === Kind.USER && rank >= 0 ? rank : byKind[plain];
        });
        this.firstWait = byKind[Kind.RUNNABLE];
        this.dark = false;
    }

    /** For swatches and the timeline.
     * @param {number} group */
    strong(group) {
        const {hue, saturation} = this.groups[group];
        // Waiting is paler than work.
        return `hsl(${hue} ${saturation * 0.9}% ${this.dark ? 54 : 62}% / ${group >= this.firstWait ? 0.45 : 1})`;
    }

    /** To write on. Functions of a group differ a little.
     * @param {number} fn */
    frame(fn, faded = false) {
        const {hue, saturation} = this.groups[this.groupOf[fn]];
        const shift = (Math.imul(fn, 0x9e3779b1) >>> 24) / 256 - 0.5;
        if (faded) return `hsl(${hue} 10% ${this.dark ? 18 : 93}%)`;
        return this.dark ? `hsl(${hue + 10 * shift} ${saturation * 0.6}% ${32 + 7 * shift}%)`
            : `hsl(${hue + 10 * shift} ${saturation}% ${79 + 8 * shift}%)`;
    }

    /** To write on: red for a cost that grew, blue for one that shrank, and the stronger the more it did. Noise is grey.
     * @param {number} before @param {number} after */
    change(before, after, isNoise = false) {
        const part = isNoise ? 0 : Math.abs(after - before) / (Math.max(before, after) || 1), hue = after > before ? 6 : 212;
        const saturation = 88 * Math.min(1, 3 * part);
        return this.dark ? `hsl(${hue} ${saturation * 0.75}% ${25 + 17 * part}%)` : `hsl(${hue} ${saturation}% ${89 - 23 * part}%)`;
    }

    /** @param {number} group */
    swatch(group) {
        return swatchOf(this.strong(group));
    }
}

/** @param {string} colour */
function swatchOf(colour) {
    const swatch = make('span', 'swatch');
    swatch.style.background = colour;
    return swatch;
}
