/* The operations that libm lacks. An exported file takes those that it needs. A blank line ends each. */

static double symgeo_sign(double z)
{
    return z > 0 ? 1 : z < 0 ? -1 : z;
}

/* Unlike fmax, it passes on a NaN. */
static double symgeo_maximum(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

/* Unlike fmin, it passes on a NaN. */
static double symgeo_minimum(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

/* The remainder with the sign of b. */
static double symgeo_mod(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* The sign of a power, or NaN if it is not real. */
static double symgeo_power_sign(double base, double exponent)
{
    return base < 0 ? pow(-1, exponent) : base >= 0 ? 1 : NAN;
}

static double symgeo_gamma_sign(double z)
{
    return z < 0 && symgeo_mod(z, 2) > 1 ? -1 : 1;
}

static double symgeo_loggamma(double z)
{
    return z >= 0 ? lgamma(z) : NAN;
}

static double symgeo_binomial(double n, double k)
{
    if (k < 0 && k == floor(k))
        return 0;
    if (n < 0 && n == floor(n) && k == floor(k))
        return pow(-1, k) * symgeo_binomial(k - n - 1, k);
    return symgeo_gamma_sign(n + 1) * symgeo_gamma_sign(k + 1) * symgeo_gamma_sign(n - k + 1)
           * exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1));
}

/* Digamma for n = 0, trigamma for n = 1, and so on: the recurrence, then the asymptotic series (DLMF 5.15). */
static double symgeo_polygamma(double n, double x)
{
    static const double bernoulli[] = {1 / 6., -1 / 30., 1 / 42., -1 / 30., 5 / 66., -691 / 2730., 7 / 6.};
    double head = 0, series = 0, term;
    if (x <= 0) {
        const double part = x - floor(x);
        if (!(part > 0))
            return NAN;
        return symgeo_polygamma(n, part) + pow(-1, n) * (symgeo_polygamma(n, 1 - x) - symgeo_polygamma(n, 1 - part));
    }
    for (; x < 15 + 2 * n; x++)
        head += pow(x, -n - 1);
    term = (n + 1) / (2 * x * x);
    for (int k = 1; k <= 7; k++) {
        series += bernoulli[k - 1] * term;
        term *= (2 * k + n) * (2 * k + n + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
    }
    series += 0.5 / x;
    if (n == 0)
        return log(x) - series - head;
    return pow(-1, n + 1) * tgamma(n + 1) * (head + pow(x, -n) * (1 / n + series));
}

/* exp(z) - 1 - z */
static double symgeo_exp_remainder(double z)
{
    double sum = 1;
    if (!(fabs(z) < 0.5))
        return expm1(z) - z;
    for (int k = 19; k > 2; k--)
        sum = 1 + sum * z / k;
    return sum * z * z / 2;
}

/* erfc(z), times exp(z^2) where z > 0. Far out by Laplace's continued fraction (DLMF 7.9.1). */
static double symgeo_erfc_scaled(double z)
{
    double fraction = z;
    if (z < 3)
        return z > 0 ? erfc(z) * exp(z * z) : erfc(z);
    for (int k = 40; k > 0; k--)
        fraction = z + 0.5 * k / fraction;
    return 0.5641895835477563 / fraction;
}

/* I_n(z) exp(-|z|) for a small whole n: the power series, or Hankel's expansion (DLMF 10.25.2 and 10.40.1). */
static double symgeo_besseli_scaled(double n, double z)
{
    double sum = 1;
    if (fabs(z) < 25) {
        for (int k = 60; k > 0; k--)
            sum = 1 + sum * z * z / (4 * k * (k + n));
        return sum * exp(-fabs(z)) * pow(z / 2, n) / tgamma(n + 1);
    }
    for (int k = 25; k > 0; k--)
        sum = 1 + sum * ((2 * k - 1) * (2 * k - 1) - 4 * n * n) / (8 * k * fabs(z));
    return sum * pow(symgeo_sign(z), n) / sqrt(6.283185307179586 * fabs(z));
}

static double symgeo_besseli(double n, double z)
{
    const double half = exp(fabs(z) / 2);
    return symgeo_besseli_scaled(n, z) * half * half;
}

/* The logarithm of a regularised incomplete gamma function: the lower by its series, or the upper by its
   continued fraction (DLMF 8.7.1 and 8.9.2), and the other as the complement. NaN if neither settles. */
static double symgeo_log_gamma_tail(double a, double z, int upper)
{
    const int by_fraction = z > a + 1;
    double value = by_fraction ? z + 1 - a : 1, c = value, d = 0;
    if (!(a > 0 && z >= 0))
        return NAN;
    if (z == 0 || isinf(z))
        return (z == 0) == upper ? 0 : -INFINITY;
    for (int k = 1; k < 1000000; k++) {
        if (by_fraction) {
            d = 1 / (z + 2 * k + 1 - a + k * (a - k) * d);
            c = z + 2 * k + 1 - a + k * (a - k) / c;
            value *= c * d;
        } else {
            c *= z / (a + k);
            value += c;
        }
        if (by_fraction ? fabs(c * d - 1) < 4e-16 : c < 1e-17 * value) {
            const double tail = a * log(z) - z + (by_fraction ? -lgamma(a) - log(value) : log(value) - lgamma(a + 1));
            return by_fraction == upper ? tail : tail < -1 ? log1p(-exp(tail)) : log(-expm1(tail));
        }
    }
    return NAN;
}

static double symgeo_log_gamma_lower(double a, double z)
{
    return symgeo_log_gamma_tail(a, z, 0);
}

static double symgeo_log_gamma_upper(double a, double z)
{
    return symgeo_log_gamma_tail(a, z, 1);
}

static double symgeo_lowergamma(double a, double z)
{
    return exp(symgeo_log_gamma_tail(a, z, 0) + lgamma(a));
}

static double symgeo_uppergamma(double a, double z)
{
    return exp(symgeo_log_gamma_tail(a, z, 1) + lgamma(a));
}
