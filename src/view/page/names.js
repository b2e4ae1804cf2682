// Fits long names into little room.

const LONGEST_PARSED_NAME = 20000;
const WORD_REACH = 16; // how much of a word to show on each side of the letter that sets it apart
const LEAST_ROOM = 8;
const LEAST_CLASS = 6;

/** The name with only so many levels of template arguments. A `<` that follows no name starts none, as in
 * Python's `<module>` and Rust's `<T as Trait>::f`.
 * @param {string} name @param {number} levels @param {boolean} scoped whether arguments keep their namespaces */
function withArguments(name, levels, scoped) {
    let depth = 0, previous = '', result = '';
    for (const token of name.match(/operator(?:<=>|<<=?|>>=?|[<>]=?|->) ?|->|(?:::)?<|\w+(?:::(?!<))?|[^]/g) ?? []) {
        if (/^(::)?<$/.test(token) && (depth || /^[\w\]]/.test(previous))) {
            if (++depth <= levels) result += token;
        } else if (token === '>' && depth) {
            if (depth-- <= levels) result = `${result.trimEnd()}>`;
        } else if (depth <= levels && (scoped || !depth || !token.endsWith('::'))) {
            result += token;
        }
        previous = token;
    }
    return result;
}

/** The parts between the `::` that are in no brackets.
 * @param {string} name */
function scopesOf(name) {
    const scopes = [''];
    let depth = 0;
    for (const token of name.match(/operator[<>=-]+|::|->|[^]/g) ?? []) {
        depth += Number('<({'.includes(token)) - Number('>)}'.includes(token));
        if (token === '::' && depth <= 0) scopes.push('');
        else scopes[scopes.length - 1] += token;
    }
    return scopes;
}

/** Drops the inner template arguments and then the outer ones, until the text fits.
 * @param {string} text @param {number} room */
function shortenArguments(text, room) {
    if (text.length <= room || text.length > LONGEST_PARSED_NAME || !text.includes('<')) return text;
    const bare = withArguments(text, 0, true);
    for (let levels = 2; levels && bare.length < room; levels--) {
        const fuller = withArguments(text, levels, false);
        if (fuller.length <= room) return fuller;
    }
    return bare;
}

/** Drops template arguments, folders and then leading namespaces, until the name fits.
 * @param {string} name @param {number} room */
function shorten(name, room) {
    name = shortenArguments(name, room);
    if (name.length <= room || name.length > LONGEST_PARSED_NAME) return name;
    // Only the offset tells unnamed functions apart, and the colour gives their module.
    const offset = /\+0x[0-9a-f]+$/.exec(name);
    if (offset) return room > offset[0].length + 1 ? clip(name.slice(0, offset.index), room - offset[0].length) + offset[0] : offset[0];
    const scopes = scopesOf(name.replace(/(?:file:\/\/)?\/[^ ]*\//, ''));
    let dropped = '';
    while (scopes.length > 1 && scopes.join('::').length > room) dropped = scopes.shift() ?? '';
    // A method such as run() says little without some of its class.
    const spare = room - scopes[0].length - 2;
    return dropped && scopes.length === 1 && spare >= LEAST_CLASS ? `${clip(dropped, spare)}::${scopes[0]}` : scopes.join('::');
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
