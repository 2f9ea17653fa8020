"""The workbook: runs the notebooks into a report, opens them in JupyterLab, and starts new cases."""
