/* Converts between numbers and the element types of a kernel's arrays, half and bfloat16 included.
 */
#include "src/runtime/elements.h"

#include "kernels/suite/common.h"

/* Small integers make safe indices and counts. */
enum { USUAL_INTEGER_BOUND = 16 };

static const gp_element_type types[] = {
    {"float", 4, true, true, 23},   {"double", 8, true, true, 52},    {"half", 2, true, true, 10},
    {"bfloat16", 2, true, true, 7}, {"char", 1, false, true, 0},      {"uchar", 1, false, false, 0},
    {"short", 2, false, true, 0},   {"ushort", 2, false, false, 0},   {"int", 4, false, true, 0},
    {"uint", 4, false, false, 0},   {"unsigned", 4, false, false, 0}, {"long", 8, false, true, 0},
    {"ulong", 8, false, false, 0},
};

const gp_element_type *gp_element_type_named(gp_ctx *ctx, const char *name)
{
    const char *names = "";
    for (int i = 0; i < GP_LENGTH(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    for (int i = 0; i < GP_LENGTH(types) && names; i++)
        names = gp_format(ctx, "%s%s%s", names, i ? ", " : "", types[i].name);
    if (names)
        gp_set_error(ctx, GP_BAD_INPUT, "\"%s\" is neither a number nor one of the types %s", name,
                     names);
    return NULL;
}

/* A 16-bit real is a float with fewer bits of fraction, scaled for its shorter exponent. */
static float narrow_scale(const gp_element_type *type)
{
    return type->fraction_bits == 10 ? 0x1p112f : 1;
}

static uint64_t bits_of(const gp_element_type *type, double value)
{
    if (!type->is_real)
        return value < 0        ? -(uint64_t)fmin(-value, 0x1p63)
               : value < 0x1p64 ? (uint64_t)value
                                : UINT64_MAX;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (type->bytes > 2)
        return type->bytes == 8 ? bits : gp_bits_of_float((float)value);
    uint64_t magnitude =
        gp_bits_of_float(fabsf((float)value) / narrow_scale(type)) >> (23 - type->fraction_bits);
    uint64_t infinity = 0x7fff >> type->fraction_bits << type->fraction_bits;
    return (value < 0 ? 0x8000 : 0) | (magnitude < infinity ? magnitude : infinity);
}

static uint64_t bits_at(const gp_element_type *type, const void *bytes, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)bytes + index * type->bytes, type->bytes);
    return bits;
}

static double value_at(const gp_element_type *type, const void *bytes, size_t index)
{
    uint64_t bits = bits_at(type, bytes, index), sign = (uint64_t)1 << (8 * type->bytes - 1);
    if (!type->is_real)
        return type->is_signed ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
    if (type->bytes > 2)
        return type->bytes == 8 ? ((const double *)bytes)[index] : ((const float *)bytes)[index];
    double magnitude =
        gp_float_of_bits((bits & 0x7fff) << (23 - type->fraction_bits)) * narrow_scale(type);
    return bits & sign ? -magnitude : magnitude;
}

static double input_at(const gp_array *array, int seed, size_t index)
{
    if (array->contents != GP_RANDOM)
        return array->contents == GP_INDEX ? (double)index : array->value;
    uint32_t drawn = gp_scramble(index * GP_MAX_BUFFERS + seed);
    if (array->type->is_real)
        return (drawn % 256) / 256.0 * (array->value ? array->value : 1);
    return drawn % (array->value ? (uint32_t)array->value : USUAL_INTEGER_BOUND);
}

void gp_array_fill(const gp_array *array, int seed, void *bytes)
{
    for (size_t i = 0; i < array->count; i++) {
        uint64_t bits = bits_of(array->type, input_at(array, seed, i));
        memcpy((char *)bytes + i * array->type->bytes, &bits, array->type->bytes);
    }
}

static double mean_magnitude(const gp_array *array, const void *bytes)
{
    double sum = 0;
    for (size_t i = 0; i < array->count; i++) {
        double magnitude = fabs(value_at(array->type, bytes, i));
        sum += isfinite(magnitude) ? magnitude / array->count : 0;
    }
    return sum;
}

bool gp_array_compare(gp_ctx *ctx, const gp_array *array, const void *plain, const void *pinned)
{
    const gp_element_type *type = array->type;
    if (memcmp(plain, pinned, array->count * type->bytes) == 0)
        return true;
    /* Half the digits must agree, of the value or, where it has cancelled, of a typical one. */
    double share = exp2(-type->fraction_bits / 2.0), typical = mean_magnitude(array, plain);
    for (size_t i = 0; i < array->count; i++) {
        if (bits_at(type, plain, i) == bits_at(type, pinned, i))
            continue;
        double expected = value_at(type, plain, i), found = value_at(type, pinned, i);
        bool is_close =
            (isnan(expected) && isnan(found)) ||
            (isfinite(expected) && fabs(found - expected) <= share * fmax(fabs(expected), typical));
        if (!type->is_real || !is_close)
            return gp_fail(ctx, GP_CHECK_FAILED, "element %zu is %.10g pinned, but %.10g plain", i,
                           found, expected);
    }
    return true;
}
