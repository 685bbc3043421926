# A worker for the deployments in prefect.yaml. Untested: this image has not been built or run.
#
#   docker build -f deployments/Dockerfile -t unswayed .
#
# To install extras, add for example --build-arg EXTRAS=dask,lineage. `local` brings PyTorch, about 7 GB.
FROM python:3.11-slim

# No telemetry and no downloads. A worker imports Prefect before our package can set these.
ENV ANTHROPIC_OPEN_TELEMETRY=false \
    DO_NOT_TRACK=1 \
    GX_ANALYTICS_ENABLED=false \
    HF_HUB_DISABLE_TELEMETRY=1 \
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True \
    LITELLM_LOCAL_MODEL_COST_MAP=True \
    LITELLM_MODE=PRODUCTION \
    LITELLM_OFFLINE_MODE=true \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    USE_HUB_KERNELS=0

ARG EXTRAS=""
RUN --mount=type=bind,target=/source,rw pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"
RUN useradd --create-home unswayed
USER unswayed
WORKDIR /home/unswayed
COPY deployments/prefect.yaml deployments/

CMD ["prefect", "worker", "start", "--pool", "unswayed", "--type", "process"]
