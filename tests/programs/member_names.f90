! Prints addresses, and what they should be called. Its arrays start at 1 and lie column by column.
module tables
  integer(8), bind(c, name="line") :: line(10)
  integer(8), bind(c, name="grid") :: grid(2, 3)
end module

program main
  use tables
  print '(Z0, A)', loc(line(8)), " line[8]"
  print '(Z0, A)', loc(grid(2, 1)), " grid+0x8"
end program
