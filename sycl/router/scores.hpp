// The score functions, their slopes, and their sums over a set of experts.
#pragma once

#include "router/ranks.hpp"

namespace dpsort {

enum class Score : u32 { kSoftmax, kSigmoid, kSqrtSoftplus };

// A score function gives a logit's `term`, which is its score before any normalising, and the term's derivative, or
// `slope`. A logit of -inf has a term of 0.
struct SoftmaxNumerator {
  float peak;

  float term(float x) const { return exponential(x - peak); }
  float slope(float x) const { return term(x); }
};

struct Sigmoid {
  static float term(float x) { return reciprocal(1.0f + exponential(-x)); }

  // a * (1 - a) would lose all its digits for large x.
  static float slope(float x) {
    const float small = exponential(x < 0 ? x : -x), large = reciprocal(1.0f + small);
    return small * large * large;
  }
};

// Below -20, log1p(e^x) is e^x. Halving the exponent there keeps the root, and its slope, from underflowing early.
struct SqrtSoftplus {
  static constexpr float kTail = 20.0f;

  static float term(float x) {
    const float power = exponential(x < -kTail ? 0.5f * x : x);
    return x < -kTail ? power : square_root(x > kTail ? x : log_one_plus(power));
  }
  static float slope(float x) { return 0.5f * (x < -kTail ? term(x) : Sigmoid::term(x) * reciprocal(term(x))); }
};

inline float subgroup_float_sum(float value) {
  DPSORT_UNROLL
  for (u32 distance = kLanes / 2; distance > 0; distance /= 2) value += shuffle_xor(value, distance);
  return value;
}

// The sum of the terms of some experts. For softmax, it is kept relative to a running maximum.
struct ScoreSum {
  static constexpr float kEpsilon = 1e-20f;

  Score score;
  float peak = -0x1.fffffep127f;  // Finite, so that a logit of -inf never meets a peak of -inf.
  float sum = 0;
  float dot = 0;  // Of the terms and their gradients.

  bool is_softmax() const { return score == Score::kSoftmax; }
  float inverse() const { return reciprocal(sum + kEpsilon); }

  // Calls work(function), so that the branch stays outside the loops.
  template <class Work>
  DPSORT_INLINE void with_function(Work work) const {
    if (score == Score::kSoftmax) {
      work(SoftmaxNumerator{peak});
    } else if (score == Score::kSigmoid) {
      work(Sigmoid{});
    } else {
      work(SqrtSoftplus{});
    }
  }

  // Turns logits into their terms times `factor`.
  template <u32 Items>
  DPSORT_INLINE void scale_terms(float (&values)[Items], float factor) const {
    with_function([&](auto function) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) values[item] = function.term(values[item]) * factor;
    });
  }

  // Turns a term into the score itself, once this is the sum over all experts.
  float score_factor() const { return is_softmax() ? inverse() : 1.0f; }

  // Adds to each bias the score of logit_of(item).
  template <u32 Items, class LogitOf>
  DPSORT_INLINE void add_scores(float (&biases)[Items], LogitOf logit_of) const {
    const float factor = score_factor();
    with_function([&](auto function) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) biases[item] += function.term(logit_of(item)) * factor;
    });
  }

  template <u32 Items>
  DPSORT_INLINE void add(const float (&logits)[Items]) {
    add_terms(logits, [](u32, float) {});
  }

  // Places that hold no expert must have a finite gradient.
  template <u32 Items>
  DPSORT_INLINE void add(const float (&logits)[Items], const float (&grads)[Items]) {
    add_terms(logits, [&](u32 item, float term) { dot += term * grads[item]; });
  }

  // Gives every lane the sums over the whole sub-group.
  DPSORT_INLINE void merge_lanes() {
    if (is_softmax()) raise_peak(key_of(subgroup_min(rank_of(peak))));
    sum = subgroup_float_sum(sum);
  }
  DPSORT_INLINE void merge_lanes_with_dot() {
    merge_lanes();
    dot = subgroup_float_sum(dot);
  }

  DPSORT_INLINE void raise_peak(float higher) {
    const float shrink = exponential(peak - higher);
    sum *= shrink;
    dot *= shrink;
    peak = higher;
  }

 private:
  template <u32 Items, class Visit>
  DPSORT_INLINE void add_terms(const float (&logits)[Items], Visit visit) {
    if (is_softmax()) {
      float highest = peak;
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) highest = maximum(highest, logits[item]);
      raise_peak(highest);
    }
    with_function([&](auto function) {
      DPSORT_UNROLL
      for (u32 item = 0; item < Items; ++item) {
        const float term = function.term(logits[item]);
        sum += term;
        visit(item, term);
      }
    });
  }
};

// How the chosen experts' terms become weights.
struct Weighting {
  Score score;
  bool over_chosen;  // They are divided by their own sum,
  bool over_all;     // or by that of all experts, or by neither.
  float scale;

  bool divides() const { return over_chosen || over_all; }
};

// Turns logits into their weights.
template <u32 Items>
DPSORT_INLINE void weigh(const Weighting& weighting, const ScoreSum& total, float (&logits)[Items]) {
  total.scale_terms(logits, weighting.divides() ? total.inverse() : 1.0f);
  DPSORT_UNROLL
  for (u32 item = 0; item < Items; ++item) logits[item] *= weighting.scale;
}

// Turns the gradients of some weights into those of their logits.
template <u32 Items>
DPSORT_INLINE void differentiate(const Weighting& weighting, const ScoreSum& total, const float (&logits)[Items],
                                 float (&grads)[Items]) {
  const float inverse = weighting.divides() ? total.inverse() : 1.0f;
  const float mean_grad = weighting.divides() ? total.dot * inverse : 0.0f;
  total.with_function([&](auto function) {
    DPSORT_UNROLL
    for (u32 item = 0; item < Items; ++item) {
      grads[item] = function.slope(logits[item]) * inverse * (weighting.scale * (grads[item] - mean_grad));
    }
  });
}

}  // namespace dpsort
