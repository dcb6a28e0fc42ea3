name: file
k: 8
path: null
columns: null # the columns to cluster; all by default
drop: []
id: null # a column to carry to labels.csv
classes: null # a column of true classes, for ARI and NMI
categorical: null # columns of categories, besides those of text
transpose: false # the file has a row for each feature
missing: error # or drop, mean, median
sheet: null # of an xlsx file with several
array: null # of an npz file with several
encoding: utf-8-sig
thousands: null # comma, point, space or apostrophe
# Worked out from the file unless set:
separator: null # comma, semicolon, tab, bar or space
decimal: null # point or comma
header: null # true or false
skip: null # lines above the table
totals: null # whether the last row is one of totals
