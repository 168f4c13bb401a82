# From the repository's root: docker build -f deploy/Dockerfile -t navol .
# With Isaac Lab (Newton and Warp): docker build -f deploy/Dockerfile --target isaac -t navol-isaac .
# torch's wheels bring their own CUDA libraries, so a GPU node needs only the driver and NVIDIA's container toolkit.
FROM python:3.14-slim-bookworm AS base

# What `ray up` needs inside a node's container.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/navol
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /root
CMD ["navol", "--help"]

FROM base AS isaac
# Isaac Lab needs Python 3.12.
COPY --from=python:3.12-slim-bookworm /usr/local /usr/local
RUN python3.12 -m pip install --no-cache-dir --only-binary :all: --constraint /opt/navol/constraints-isaac.txt '/opt/navol[isaac]' boto3

FROM base
RUN pip install --no-cache-dir --constraint /opt/navol/constraints.txt '/opt/navol[cuda,usd]' boto3
