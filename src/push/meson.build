sources += files(
  'client.c',
  'labels.c',
  'pusher.c',
  'requests.c',
  'spool.c',
)
