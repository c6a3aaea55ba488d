# Builds the Cell library, SPU program, wheel and self-test into /out. See docs/cell-build.md.
#
#   docker build -f docker/Dockerfile -t prewhiten-cell .
#   docker build -f docker/Dockerfile -t prewhiten-cell --target ibm-sdk --build-context sdk=FOLDER .
ARG BASE=debian:12-slim

FROM ${BASE} AS ppu
WORKDIR /src
ENV XDG_CACHE_HOME=/opt
# Each stage copies only the scripts that it runs, so that other changes keep its slow layers.
COPY docker/prepare.sh docker/debian.sh docker/
COPY docker/recipes/ppc64-sysroot.py docker/recipes/
RUN docker/prepare.sh ppu && bash -c 'source docker/debian.sh && install_missing python3-venv'

FROM ppu AS gnu-toolchain
ARG GCC9_TARBALL
COPY docker/recipes/spu-toolchain.sh docker/recipes/gcc-9*.tar.* docker/recipes/
RUN docker/prepare.sh spu
ENV PREWHITEN_SPU_CC=/opt/prewhiten/spu/bin/spu-elf-gcc

FROM ppu AS ibm-toolchain
COPY docker/install-ibm-sdk.sh docker/
COPY --from=sdk . /sdk
RUN docker/install-ibm-sdk.sh /sdk /opt/ibm-sdk
ENV PATH=/opt/ibm-sdk/usr/bin:$PATH

FROM ibm-toolchain AS ibm-sdk
COPY . .
RUN ppu-gcc43 -std=gnu99 -Wall -Werror -fsyntax-only -Icsrc docker/check-libspe2.c
RUN docker/build.sh cmake/ibm-sdk.cmake /out

FROM gnu-toolchain AS gnu
COPY . .
RUN docker/build.sh cmake/gnu-ppc64.cmake /out
