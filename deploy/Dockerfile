# From the repository's root: docker build --file deploy/Dockerfile --tag maxset:0.1.0 .
FROM python:3.15-slim AS base
ENV PATH=/opt/maxset/bin:$PATH NUMBA_CACHE_DIR=/tmp/kernels PYTHONUNBUFFERED=1

FROM base AS build
COPY . /source
RUN python -m venv --without-pip /opt/maxset \
 && pip --python /opt/maxset/bin/python install --no-cache-dir \
      --constraint /source/requirements/dev.txt "/source[registry,msk]" \
 && install /source/deploy/with-kernels /opt/maxset/bin/ \
 && mkdir /opt/maxset/kernels
RUN for cpu in $(with-kernels --cpus); do \
      NUMBA_CPU_NAME=$cpu with-kernels python -c "import maxset; maxset.warm_up()" \
      && mv /tmp/kernels /opt/maxset/kernels/$cpu || exit; \
    done \
 && chmod -R a+rX /opt/maxset/kernels

FROM base
COPY --from=build /opt/maxset /opt/maxset
USER 10001:10001
EXPOSE 6066
ENTRYPOINT ["with-kernels", "maxset"]
CMD ["--help"]
