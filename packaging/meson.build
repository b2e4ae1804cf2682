datadir = get_option('datadir')
docdir = datadir / 'doc/sonde'

install_data('sonde.bash', install_dir: datadir / 'bash-completion/completions', rename: 'sonde')
install_data('sonde.zsh', install_dir: datadir / 'zsh/site-functions', rename: '_sonde')
install_data('../CHANGELOG.md', '../LICENSE', '../README.md', install_dir: docdir)
install_data('sonde-push.service', install_dir: 'lib/systemd/system')
install_subdir('../docs', install_dir: docdir)
install_subdir('../examples', install_dir: docdir)
meson.add_install_script('install-tables', datadir / 'sonde')

# The program writes its own manual, so a cross build has none.
if meson.can_run_host_binaries()
  meson.add_install_script('install-manual', sonde.full_path(), get_option('mandir') / 'man1')
endif
