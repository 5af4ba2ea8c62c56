FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/swipewatch \
    && /opt/swipewatch/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home swipewatch \
    && install --directory --owner swipewatch --mode 700 /data
COPY --from=build /opt/swipewatch /opt/swipewatch
ENV PATH=/opt/swipewatch/bin:$PATH SWIPEWATCH_DATA_DIR=/data SWIPEWATCH_LOG_JSON=true
USER 10001
# For the columnar copy, and for what the settings leave out: the embedded servers, and generated keys.
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["swipewatch"]
CMD ["serve", "--host", "0.0.0.0"]
