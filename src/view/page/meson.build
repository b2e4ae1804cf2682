sources += custom_target('page',
  input: ['page.html', 'page.css', 'data.js', 'costs.js', 'frames.js', 'dom.js', 'palette.js',
          'flame.js', 'timeline.js', 'functions.js', 'detail.js', 'choices.js', 'waits.js',
          'page.js'],
  output: 'html_page.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'],
)
