// The value type of a build, with its add and multiply. VALUE names the type.
#pragma once
#include "platform.cuh"

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real real, imag;
};

template <class T>
DEVICE T add(T x, T y) {
  return x + y;
}
template <class T>
DEVICE T times(T x, T y) {
  return x * y;
}
template <class T>
DEVICE bool is_zero(T x) {
  return x == T();
}

DEVICE bool add(bool x, bool y) { return x | y; }
DEVICE bool times(bool x, bool y) { return x & y; }
// Signed overflow is undefined, and u16 is promoted to int.
DEVICE u16 times(u16 x, u16 y) {
  return u32(x) * y;
}
DEVICE i64 add(i64 x, i64 y) { return u64(x) + y; }
DEVICE int times(int x, int y) { return u32(x) * y; }
DEVICE i64 times(i64 x, i64 y) { return u64(x) * y; }

template <class Real>
DEVICE Complex<Real> add(Complex<Real> x, Complex<Real> y) {
  return {x.real + y.real, x.imag + y.imag};
}
template <class Real>
DEVICE Complex<Real> times(Complex<Real> x, Complex<Real> y) {
  return {x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
}
template <class Real>
DEVICE bool is_zero(Complex<Real> x) {
  return x.real == 0 && x.imag == 0;
}

template <class From, class To>
DEVICE void assign(To& to, From from) {
  to = To(from);
}
template <class From, class Real>
DEVICE void assign(Complex<Real>& to, From from) {
  to = {Real(from), Real(0)};
}
template <class From, class Real>
DEVICE void assign(Complex<Real>& to, Complex<From> from) {
  to = {Real(from.real), Real(from.imag)};
}
template <class From>
DEVICE void assign(bool& to, Complex<From> from) {
  to = !is_zero(from);
}

constexpr u64 SIGN = 1ull << 63;

// An integer that rises with a number, and puts -0 below 0.
DEVICE u64 rising_bits(double number) {
  u64 bits = __double_as_longlong(number);
  return bits & SIGN ? ~bits : bits | SIGN;
}

#ifdef VALUE
using Value = VALUE;

DEVICE Value value_at(const void* values, i64 position) {
  return static_cast<const Value*>(values)[position];
}

// A merge adds chunks up: its left operand has no values, and its terms are B's own.
#ifdef MERGING
DEVICE Value factor_at(const void*, int) { return Value(); }
DEVICE Value term(Value, Value b) { return b; }
#else
DEVICE Value factor_at(const void* values, int position) { return value_at(values, position); }
DEVICE Value term(Value a, Value b) { return times(a, b); }
#endif
#endif
