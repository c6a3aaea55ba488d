/* Putting words of `size` bytes into this machine's byte order, for AVX2 and AVX-512. */
#include <immintrin.h>

INLINE __m128i reversal(int size) {
    const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm_xor_si128(places, _mm_set1_epi8((char)(size - 1)));
}

INLINE __m128i in_order128(__m128i words, int size, int swapped) {
    return swapped ? _mm_shuffle_epi8(words, reversal(size)) : words;
}

INLINE __m256i in_order256(__m256i words, int size, int swapped) {
    return swapped ? _mm256_shuffle_epi8(words, _mm256_broadcastsi128_si256(reversal(size)))
                   : words;
}
