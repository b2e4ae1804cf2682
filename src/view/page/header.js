// What the page says of the recording and of the selection.

/** @param {Page} page */
function drawSummary({costs, scope, profile}) {
    const {duration, slices, events} = profile, {name, runs = [], oldRuns = []} = events[scope.event];
    const isSpan = scope.to - scope.from < slices, chosen = scope.threads.size, all = profile.threads.length;
    const span = isSpan
        ? `from ${formatTime(duration * scope.from / slices, 4)} to ${formatTime(duration * scope.to / slices, 4)}`
        : `in ${formatTime(duration)}`;
    const threads = chosen && chosen < all ? ` in ${formatCount(chosen)} of ${formatCount(all)} threads` : '';
    const figures = costs.old
        ? `${costs.comparison(costs.old.whole, costs.whole)} · ${formatPlural(oldRuns.length, 'run')} against ${runs.length}`
        : `${formatCount(costs.samples)} samples${threads} · ${costs.amount(costs.whole)}${duration ? ` ${span}` : ''}`;
    byId('summary').textContent = profile.selection ? `${figures} · ${profile.selection}` : figures;
}

/** Says why the flame graph is blank, if it is.
 * @param {Page} page */
function drawEmptiness({costs, scope, profile, focus}) {
    const {name} = profile.events[scope.event], isSelected = scope.to - scope.from < profile.slices || scope.threads.size > 0;
    let text = isSelected ? `The selection is empty: it has no samples of ${name}. Esc undoes it.` : `There are no samples of ${name}.`;
    if (costs.whole) text = `The focused function has no samples of ${name}${isSelected ? ' in the selection' : ''}. Esc undoes the last step.`;
    byId('empty').hidden = (focus ? costs.total[focus] : costs.whole) > 0;
    byId('empty').textContent = text;
}

/** @param {string} id */
function openDialog(id) {
    /** @type {HTMLDialogElement} */ (byId(id)).showModal();
}

/** @param {Profile} profile */
function describeRecording({title, trust, origin, warnings}) {
    document.title = `${title} · sonde`;
    byId('title').textContent = byId('title').title = title;
    const button = byId('trust-button');
    button.textContent = warnings.length ? `⚠ ${warnings.length} warning${warnings.length > 1 ? 's' : ''}` : '✓ Healthy recording';
    button.classList.toggle('doubtful', warnings.length > 0);
    byId('alert').hidden = !warnings.length;
    byId('alert').textContent = warnings[0] ?? '';
    /** @param {string} text */
    const factList = (text) => make('dl', '', ...[...text.matchAll(/^(.*?) {2,}(.*)$/gm)]
        .flatMap(([, label, value]) => [make('dt', '', label), make('dd', '', value)]));
    byId('trust-body').append(make('h2', '', 'How far it can be trusted'), factList(trust),
        make('h2', '', 'Where it comes from'), factList(origin));
}
