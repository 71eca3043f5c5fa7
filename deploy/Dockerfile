# One image for the scheduler, the workers and the job. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t daskclust .
#
# Status: not built by the tests, which have no container engine. They check that the files it
# copies exist, that it uses .python-version and constraints.txt, and that its user is not root.
FROM python:3.14-slim

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY daskclust /source/daskclust
RUN pip install --no-cache-dir --constraint /source/constraints.txt pip \
    && pip install --no-cache-dir --constraint /source/constraints.txt \
        --build-constraint /source/constraints.txt "/source[all]" \
    && useradd --create-home --uid 1000 daskclust \
    && install --directory --owner daskclust --mode 777 /kernels

USER 1000
WORKDIR /home/daskclust

# Kernels are compiled for the build machine's processor. On another model, the first job in a
# container compiles them again, so the directory is writable for any user.
ENV NUMBA_CACHE_DIR=/kernels
RUN daskclust warm

CMD ["daskclust", "--help"]
