/* The file that `run` writes. */
#ifndef GP_FORMAT_XML_RUN_XML_H
#define GP_FORMAT_XML_RUN_XML_H

#include "models/core/run.h"
#include "src/format/xml/xml.h"

extern const gp_element gp_run_element;

#endif
