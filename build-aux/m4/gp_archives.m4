# Loading twenty shared libraries takes longer than most plans do, so the command takes what it
# needs from their archives. The installed libraries never do.
AC_DEFUN([GP_ARCHIVES], [
AC_ARG_WITH([archives],
  [AS_HELP_STRING([--without-archives],
    [link the command to shared libraries: it starts slower, but follows their updates])],
  [], [with_archives=yes])
for name in gsl gslcblas jansson yaml glpk amd colamd suitesparseconfig gmp ltdl csv nettle xml2 z lzma; do
  ARCHIVES="$ARCHIVES -l:lib$name.a"
done
AS_IF([test "$with_archives" != no], [
  AC_MSG_CHECKING([whether the command can be linked from archives])
  saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $XML_CFLAGS -I$srcdir"
  LIBS="-Wl,--whole-archive $ARCHIVES -Wl,--no-whole-archive -pthread -ldl -lm"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include "src/cli/without_icu.c"]])], [], [with_archives=no])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS
  AC_MSG_RESULT([$with_archives])])
AC_SUBST([ARCHIVES])
AM_CONDITIONAL([FROM_ARCHIVES], [test "$with_archives" != no])
])
