def describe_http_error(error: Exception) -> str:
    """The error's own text can hold the URL, and a URL a password."""
    import aiohttp

    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
