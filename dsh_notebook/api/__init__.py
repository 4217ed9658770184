"""The wire: request bodies, streams, retries and prices."""
