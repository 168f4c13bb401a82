# From the repository's root: docker build -f deploy/Dockerfile -t navol .
# torch's wheels bring their own CUDA libraries, so a GPU node needs only the driver and NVIDIA's container toolkit.
FROM python:3.11-slim-bookworm

# What `ray up` needs inside a node's container.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/navol
RUN pip install --no-cache-dir --constraint /opt/navol/constraints.txt /opt/navol boto3

ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /root
CMD ["navol", "--help"]
