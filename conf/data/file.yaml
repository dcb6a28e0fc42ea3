name: file
k: 8
path: null
columns: null # the columns to cluster; all by default
drop: []
encoding: utf-8-sig
# Worked out from the file unless set:
separator: null # comma, semicolon, tab, bar or space
decimal: null # point or comma
header: null # true or false
skip: null # lines above the table
