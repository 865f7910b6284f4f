AC_PREREQ([2.69])
AC_INIT([gpuplan], [0.3.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

PKG_CHECK_MODULES([XML], [libxml-2.0])
PKG_CHECK_MODULES([GSL], [gsl])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([NETTLE], [nettle])
AC_CHECK_LIB([glpk], [glp_intopt], [:], [AC_MSG_ERROR([GLPK is needed (libglpk-dev)])])
AC_CHECK_LIB([csv], [csv_parse], [:], [AC_MSG_ERROR([libcsv is needed (libcsv-dev)])])
PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AS_CASE([$CFLAGS], [*-fsanitize=fuzzer*], [have_fuzzer=yes])
AM_CONDITIONAL([HAVE_FUZZER], [test "$have_fuzzer" = yes])

GP_CUDA
# OpenMP is only a baseline in the benchmarks.
AC_OPENMP

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test "$have_check" = no], [AC_MSG_NOTICE([Check was not found: the unit tests are left out.])])
GP_CUDA_SUMMARY
