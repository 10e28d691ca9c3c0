# The server's public URL, which is also the audience of the pod's identity token.
url: ""
# By default, the release's name.
appId: ""

watcherImage: hyac-watch:0.2.0
onChange: auto

# Your own image, with the command that it would run by itself.
image: python:3.11-slim
command:
  - python3
  - -uc
  - |
    import os, time
    while True:
        print("GREETING is", os.environ.get("GREETING"))
        time.sleep(1)
