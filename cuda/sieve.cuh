// What pruning asks of one finished sum. SUM is its type, with its sign, and RESULT its type once
// it is scaled. acspgemm/pruning/ranking.py gives the same keys on the host.
#pragma once
#include "job.cuh"
#include "value.cuh"

using Result = RESULT;

// Keys rise with the values, or with their magnitudes. NaN has the highest.
DEVICE u64 key_of(double value, bool magnitude) {
  return value != value ? ~0ull : rising_bits(magnitude ? fabs(value) : value);
}

DEVICE u64 key_of(float value, bool magnitude) { return key_of(double(value), magnitude); }

template <class Integer>
DEVICE u64 key_of(Integer value, bool magnitude) {
  if (Integer(-1) > Integer(0)) return value;
  return !magnitude ? u64(value) ^ SIGN : i64(value) < 0 ? 0 - u64(value) : u64(value);
}

// NumPy's formula for `abs`, so that near ties fall as they do there.
template <class Real>
DEVICE u64 key_of(Complex<Real> value, bool) {
  Real real = fabs(value.real), imag = fabs(value.imag);
  Real larger = real < imag ? imag : real, ratio = (real < imag ? real : imag) / larger;
  if (isinf(real) || isinf(imag)) return key_of(isinf(real) ? real : imag, true);
  return key_of(real + imag == 0 ? Real(0) : Real(sqrt(fma(ratio, ratio, Real(1)))) * larger, true);
}

// Scales a sum. It stays if it is not zero and reaches the threshold.
struct Sieved {
  Result value;
  u64 key;
  bool stays;

  DEVICE Sieved(const Sieve& sieve, Value sum) {
    assign(value, static_cast<SUM>(sum));
    if (sieve.scale && !is_zero(sum))
      value = times(value, *static_cast<const Result*>(sieve.scale));
    key = key_of(value, sieve.magnitude);
    stays = !is_zero(value) && key >= sieve.least_key;
  }
};
