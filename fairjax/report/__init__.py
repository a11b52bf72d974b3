"""What every study's answers share: text, plain data, plots and the page. Only the plots load matplotlib."""
