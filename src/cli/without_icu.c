/* Stands in for ICU where libxml2 is linked from its archive. libxml2 asks ICU only for encodings
 * that iconv lacks, and ICU would add 30 MB of tables and the C++ library. */
#include <libxml/xmlversion.h>

#ifdef LIBXML_ICU_ENABLED

#include <stdlib.h>
#include <unicode/utypes.h>

void *ucnv_open(const char *name, UErrorCode *status);
void *ucnv_open(const char *name, UErrorCode *status)
{
    (void)name;
    *status = U_UNSUPPORTED_ERROR;
    return NULL;
}

/* These take a converter, and none is ever opened. */
#define UNREACHED(name)                                                                            \
    void name(void);                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        abort();                                                                                   \
    }
UNREACHED(ucnv_close)
UNREACHED(ucnv_convertEx)
UNREACHED(ucnv_setFromUCallBack)
UNREACHED(ucnv_setToUCallBack)
UNREACHED(UCNV_FROM_U_CALLBACK_STOP)
UNREACHED(UCNV_TO_U_CALLBACK_STOP)

#endif
