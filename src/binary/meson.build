sources += files(
  'binary.c',
  'binary_export.c',
  'binary_files.c',
  'catalog.c',
  'data_names.c',
  'debuginfod.c',
  'live_process.c',
  'remedies.c',
  'search.c',
  'source_text.c',
  'symbol_table.c',
  'cache/cache.c',
  'cache/cache_edit.c',
  'cache/names_section.c',
  'cache/trust.c',
  'demangle/ada_units.c',
  'demangle/clone_suffix.c',
  'demangle/demangle.c',
  'demangle/libraries.c',
  'dwarf/dwarf_names.c',
  'dwarf/dwarf_split.c',
  'dwarf/dwarf_unit.c',
  'dwarf/dwarf_value.c',
  'dwarf/libdw_handle.c',
  'dwarf/line_table.c',
  'dwarf/member_names.c',
  'dwarf/source_lines.c',
  'dwarf/unwind_rule.c',
  'dwarf/unwind_table.c',
  'elf/binary_elf.c',
  'elf/build_id.c',
  'elf/decompress.c',
  'elf/dynamic_sections.c',
  'elf/elf_contents.c',
  'elf/elf_file.c',
  'elf/elf_functions.c',
  'elf/elf_symbols.c',
  'elf/fde_ranges.c',
  'elf/go_table.c',
  'elf/plt.c',
  'jit/binary_jit.c',
  'jit/jit_table.c',
  'jit/overlap_index.c',
  'kernel/binary_kernel.c',
  'kernel/kallsyms.c',
  'kernel/kallsyms_search.c',
  'kernel/running_kernel.c',
  'source/binary_source.c',
  'source/function_record.c',
  'source/function_table.c',
)

sysroot = meson.get_external_property('sys_root', '')
bound_demangler = find_program('demangle/bound-library')
objcopy = find_program('objcopy')
foreach name, path : {
  'iberty': run_command(cc.cmd_array(), '-print-file-name=libiberty.a', check: true).stdout().strip(),
  'LLVMDemangle': sysroot + get_option('llvm_libdir') / 'libLLVMDemangle.a',
}
  libraries += declare_dependency(
    link_with: custom_target(input: path, output: 'lib@0@.a'.format(name),
                             command: [bound_demangler, objcopy, '@INPUT@', '@OUTPUT@']))
endforeach
# Only its type information, and statically: loading the library would slow every start.
libraries += declare_dependency(link_args: ['-l:libstdc++.a', '-static-libgcc'])
