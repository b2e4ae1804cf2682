// Fits long names into little room.

const LONGEST_PARSED_NAME = 20000;
const WORD_REACH = 16; // how much of a word to show on each side of the letter that sets it apart
const LEAST_ROOM = 8;

/** Drops template arguments, folders and then leading namespaces, until the name fits.
 * @param {string} name @param {number} room */
function shorten(name, room) {
    if (name.length <= room || name.length > LONGEST_PARSED_NAME) return name;
    for (let before = ''; before !== name && !name.startsWith('<');)
        [before, name] = [name, name.replace(/(?<!operator<?)<[^<>]+>/g, '')];
    name = name.replace(/(?:file:\/\/)?\/[^ ]*\//, '');
    const parts = name.split('::');
    while (parts.length > 1 && parts.join('::').length > room) parts.shift();
    return parts.join('::');
}

/** @param {string} text @param {number} room */
function clip(text, room) {
    return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}

/** @param {string} a @param {string} b */
function commonLength(a, b) {
    let length = 0;
    while (length < a.length && a[length] === b[length]) length++;
    return length;
}

/** The words at which a name parts from the others, or '' if it does not.
 * @param {string} name @param {string[]} others */
function distinction(name, others) {
    const words = others.filter((other) => other !== name).map((other) => commonLength(name, other)).sort((a, b) => a - b)
        .map((at) => (/\w*$/.exec(name.slice(Math.max(0, at - WORD_REACH), at))?.[0] ?? '') + /^\W{0,3}\w*/.exec(name.slice(at, at + WORD_REACH))?.[0]);
    return [...new Set(words)].join(' ');
}

/** Shortens the text of each `.fitted` element to its parent's width. Those that then look the same say how they differ.
 * @param {HTMLElement} container */
function fitNames(container) {
    const labels = /** @type {HTMLElement[]} */ ([...container.querySelectorAll('.fitted')]);
    if (!labels.length) return;
    const letter = byId('letters').offsetWidth / (byId('letters').textContent ?? '').length;
    const rooms = labels.map(({parentElement: cell, nextElementSibling: remark}) =>
        Math.floor(((cell?.clientWidth ?? 0) - (remark ? 80 : 32)) / letter));
    /** @param {string} name @param {number} room */
    const fit = (name, room) => clip(shorten(name, room), Math.max(room, LEAST_ROOM));
    /** @type {Map<string, string[]>} */
    const alike = new Map();
    const shortened = labels.map(({title}, index) => {
        const short = fit(title, rooms[index]);
        alike.set(short, [...alike.get(short) ?? [], title]);
        return short;
    });
    labels.forEach((label, index) => {
        const words = distinction(label.title, alike.get(shortened[index]) ?? []);
        if (words) label.replaceChildren(fit(label.title, rooms[index] - words.length - 2), make('span', 'dim', `‹${words}›`));
        else label.textContent = shortened[index];
    });
}

/** For fitNames().
 * @param {string} name */
function fittedName(name) {
    const label = make('span', 'fitted', name);
    label.title = name;
    return label;
}
