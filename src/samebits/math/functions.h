// The elementary functions, for float, double and vectors of either, with the same bits for each.
//
// Errors are at most 2 ULP (pow: 4; fmod is exact) and special values are C's. Every rounding in these formulas is part
// of the numerics version: a faster path is welcome only if it gives the same bits. docs/reference/functions.md has the
// details.
#pragma once

#include "samebits/math/error_function.h"
#include "samebits/math/exponential.h"
#include "samebits/math/hyperbolic.h"
#include "samebits/math/inverse_trigonometric.h"
#include "samebits/math/logarithm.h"
#include "samebits/math/power.h"
#include "samebits/math/remainder.h"
#include "samebits/math/trigonometric.h"
