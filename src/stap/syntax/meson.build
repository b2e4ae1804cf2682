sources += files(
  'conditionals.c',
  'format.c',
  'lexer.c',
  'macros.c',
  'parse.c',
  'parse_expression.c',
  'parse_statement.c',
  'parse_value.c',
  'parser.c',
  'print.c',
  'source.c',
  'tree.c',
)
