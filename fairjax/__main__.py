from fairjax.cli import main

main()
