// Stands first in the file, since a copy that was cut short lacks the other scripts.
addEventListener('DOMContentLoaded', () => {
    if (typeof ready !== 'undefined') return;
    const message = document.createElement('p');
    message.id = message.className = 'alert';
    message.setAttribute('role', 'alert');
    message.textContent = 'This file was cut short, so the profile cannot be shown. Copy or write it again.';
    document.body.replaceChildren(message);
});
