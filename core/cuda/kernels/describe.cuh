/* Follows a script's source, in which TYCHO_KERNEL names a kernel, and lists that kernel's parameters for the host:
   their count, and then a ty_gpu_param for each. It needs nothing from prelude.cuh, whose names the script may use
   itself. */
namespace tycho_describing {

template <class T> constexpr int dtype = -1; /* as ty_dtype counts */
template <> constexpr int dtype<bool> = 0;
template <> constexpr int dtype<unsigned char> = 1;
template <> constexpr int dtype<signed char> = 2;
template <> constexpr int dtype<char> = 2;
template <> constexpr int dtype<short> = 3;
template <> constexpr int dtype<unsigned short> = 3;
template <> constexpr int dtype<int> = 4;
template <> constexpr int dtype<unsigned> = 4;
template <> constexpr int dtype<long> = 5;
template <> constexpr int dtype<unsigned long> = 5;
template <> constexpr int dtype<long long> = 5;
template <> constexpr int dtype<unsigned long long> = 5;
template <> constexpr int dtype<float> = 8;
template <> constexpr int dtype<double> = 9;

template <class T> struct param {
  static constexpr int type = dtype<T>, is_pointer = 0, is_const = 0;
  static constexpr int is_unsigned() {
    if constexpr (type >= 0) return (T)-1 > (T)0;
    return 0;
  }
};
template <class T> struct param<T *> : param<T> { static constexpr int is_pointer = 1; };
template <class T> struct param<const T *> : param<T *> { static constexpr int is_const = 1; };

template <class T> void write(int *&out, const int *end) {
  if (out == end) return;
  *out++ = param<T>::type;
  *out++ = param<T>::is_pointer;
  *out++ = param<T>::is_const;
  *out++ = param<T>::is_unsigned();
}

template <class Kernel> struct signature;
template <class... Params> struct signature<void(Params...)> {
  static void list(int *out, [[maybe_unused]] const int *end) {
    *out++ = sizeof...(Params);
    (write<Params>(out, end), ...);
  }
};

} // namespace tycho_describing

extern "C" __global__ void tycho_describe(int *out, int room) {
  tycho_describing::signature<decltype(TYCHO_KERNEL)>::list(out, out + 1 + 4 * room);
}
